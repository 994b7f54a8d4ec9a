# RUN: %python %s %source %libraries/..
# UNSUPPORTED: asan
"""Installs what CPack makes, and uses it from CMake and through pip."""

import re
import sys
from pathlib import Path

from commands import scratch_folder, succeeds
from consumers import build_example, check_pip, check_toy, passes

SOURCE, BUILD = sys.argv[1:]

with scratch_folder():
    passes("cpack", "--config", f"{BUILD}/CPackConfig.cmake", "-B", "made", "-D", "CPACK_DEBIAN_COMPRESSION_LEVEL=1")
    (deb,), (tarball,) = Path("made").glob("*.deb"), Path("made").glob("*.tar.gz")
    depends = passes("dpkg-deb", "--field", deb, "Depends")
    assert all(name in depends for name in ("libmlir-22", "zlib1g", "libc6")), depends
    passes("dpkg-deb", "--extract", deb, "root")
    passes("tar", "xf", tarball, "--strip-components=1", "--one-top-level=unpacked")
    from_deb, from_tarball = Path("root/usr").resolve(), Path("unpacked").resolve()

    check_toy(f"-DCMAKE_PREFIX_PATH={from_deb}")
    build_example("c", f"-DCMAKE_PREFIX_PATH={from_tarball}")
    assert succeeds("c/build/embedded") == "42\n"
    assert succeeds("c/build/ahead").count("19: 421 [90, 56] after") == 3
    assert "MLIR" not in succeeds("ldd", "c/build/ahead")

    build_example("gradient_only", f"-DCMAKE_PREFIX_PATH={from_deb}")
    assert "math.cos" in passes("gradient_only/build/differentiate")
    (library,) = from_deb.glob("lib*/**/libAutodiffDifferentiation.so")
    assert not re.search(r"libz|libminizip|libAutodiff\.", passes("readelf", "--dynamic", library))
    assert not re.search("NVVM|orc::|autodiffRt|kernel::", passes("nm", "--dynamic", "--demangle", library))

    # The released headers still compile, and the internal ones are not installed.
    headers = Path(SOURCE, "test/Compatibility/Inputs/version1-headers.inc")
    llvm = passes("llvm-config", "--includedir").strip()
    passes("c++", "-std=c++20", "-fsyntax-only", "-xc++", f"-I{from_deb}/include", "-isystem", llvm, headers)
    assert not any((from_deb / "include/autodiff" / name).exists() for name in ("Kernel", "Target"))

    # The tools find their own libraries wherever they are put.
    succeeds(from_deb / "bin/autodiff-compile", "c/loss.mlir", "-o", "loss.so")
    run = [from_deb / "bin/autodiff-run", "c/loss.mlir", "--input=[[2]]", "--input=[3]", "--target=cuda-emulated"]
    assert passes(*run) == "result 0: f64 = 36\n"
    assert str(from_deb) in succeeds("ldd", run[0])

    check_pip("--no-build-isolation", f"--config-settings=cmake.define.Autodiff_ROOT={from_tarball}", SOURCE)
