# REQUIRES: ptxas
# UNSUPPORTED: asan
# RUN: %python %s %source %libraries/..
"""The check for a real GPU works from its archive alone, here against the emulator."""

import os
import sys
import zipfile
from pathlib import Path

from commands import refuses, scratch_folder, start, succeeds, write

SOURCE, BUILD = map(Path, sys.argv[1:])
CHECK = sys.executable, "gpu_check/tools/gpu_check/check.py"


def check(*arguments, status, **settings):
    bare = {"PATH": os.defpath, "CUDA_HOME": "absent"}
    process = start(*CHECK, "--calls=1", *arguments, env=bare | settings)
    assert (process.returncode, process.stderr) == (status, ""), process
    return process.stdout


with scratch_folder():
    # Linking the real wheel's library takes too long.
    with zipfile.ZipFile("build.whl", "w") as wheel:
        for path in (BUILD / "python").glob("mlir_autodiff/**/*.py"):
            wheel.write(path, path.relative_to(BUILD / "python"))
        for name in "bin/autodiff-run", "lib/libAutodiff.so.0", "lib/libAutodiffEmulator.so":
            wheel.write(BUILD / name, f"mlir_autodiff/{name}")
    refuses("absent.whl", sys.executable, SOURCE / "tools/gpu_check", "check.tar.gz", "--wheel=absent.whl")
    succeeds(sys.executable, SOURCE / "tools/gpu_check", "check.tar.gz", "--wheel=build.whl")
    succeeds("tar", "xf", "check.tar.gz")

    names = succeeds(*CHECK, "--list").split()
    assert {"GPU/libraries.py", "GPU/placement.py", "GPU/jax_arrays.py", "GPU/torch_tensors.py", "Sparse/ops.py", "mlp"} <= set(names)
    assert "no test or program Spars" in start(*CHECK, "Spars").stderr

    # A failure and a hang stop nothing else.
    Path("gpu_check/test/Made").mkdir()
    preamble = "# RUN" + ": %python %s\nimport harness\n"
    identity = "func.func @f(%x: f32) -> f32 { return %x : f32 }"
    for name, result in ("right", 1.0), ("wrong", 2.0):
        write(f"gpu_check/test/Made/{name}.py", f"{preamble}harness.expect({identity!r}, [1.0], [{result}])")
    output = check("--emulator", "Made", "heat", status=1)
    assert "Made/wrong.py: failed" in output and "emulated GPU: result 0 at [] is 1.0" in output, output
    assert "heat: jax on cpu" in output and "heat: eager torch on cpu" in output and "lead" not in output, output
    assert "heat: agrees; emulated in" in output and "cuda-emulated: 2 passed, 1 failed, 0 out of time" in output, output
    write("gpu_check/test/Made/wrong.py", f"{preamble}import time; time.sleep(1000)")
    assert "0 passed, 0 failed, 1 out of time" in check("--emulator", "Made/wrong.py", "--seconds=1", status=1)

    # These compile for a real GPU, with the archive's libdevice.
    output = check("Made/right.py", "broadcast", status=1, AUTODIFF_CUDA_DRIVER="absent.so")
    assert output.count("there is no CUDA driver") == 2 and "cuda: 0 passed, 2 failed" in output, output
