"""Projects outside of the checkout that use an installed autodiff."""

import os
import shutil
import sys
from pathlib import Path

from commands import start, succeeds

EXAMPLES = Path(__file__).resolve().parents[2] / "docs" / "examples"
# Nothing may be found in the build tree.
OUTSIDE = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}


def passes(*command, **options):
    process = start(*command, env=OUTSIDE, **options)
    assert process.returncode == 0, f"{command}\n{process.stdout[-3000:]}\n{process.stderr[-3000:]}"
    return process.stdout


def build_example(name, *flags, target="all"):
    shutil.copytree(EXAMPLES / name, name)
    passes("cmake", "-G", "Ninja", "-S", name, "-B", f"{name}/build", *flags)
    passes("cmake", "--build", f"{name}/build", "--target", target)


def check_toy(*flags):
    """The derivative of x^6."""
    build_example("cpp", *flags, target="toy")
    assert succeeds("cpp/build/toy", env=OUTSIDE) == "[6, 192, -1458]\n"
    # The slopes of x^3 y^2 at (2, 5), and its slope away from the origin.
    succeeds("cmake", "--build", "cpp/build", "--target", "planar", env=OUTSIDE)
    assert succeeds("cpp/build/planar", env=OUTSIDE) == "300\n80\n1000\n"


def check_pip(*what):
    passes(sys.executable, "-m", "pip", "install", "--no-deps", "--target=site", *what)
    script = """if True:
        import mlir_autodiff
        assert "/site/" in mlir_autodiff.__file__
        f = "func.func @f(%x: f64) -> f64 { %y = math.log %x : f64 return %y : f64 }"
        for target in "cpu", "cuda-emulated":
            print(mlir_autodiff.value_and_grad(f, target=target)(4)[1])
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libAutodiff" in line})"""
    *slopes, libraries = passes(sys.executable, "-c", script, cwd="site").splitlines()
    assert slopes == ["0.25"] * 2 and all("/site/" in path for path in libraries.split()), (slopes, libraries)
    assert Path("site/mlir_autodiff/py.typed").exists()
    version = succeeds("site/bin/autodiff-opt", "--version", env=OUTSIDE | {"PYTHONPATH": "site"})
    assert Path(f"site/mlir_autodiff-{version.split()[1].rstrip(',')}.dist-info").exists()
