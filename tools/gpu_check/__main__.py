# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Builds an archive that checks the GPU back end on a machine with only a driver and NumPy."""

import argparse
import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BENCHMARK = HERE.parent / "benchmark"
sys.path.append(str(BENCHMARK))

from families import FAMILIES  # noqa: E402
from workloads import WORKLOADS, Workload  # noqa: E402

SCRIPTS = [
    *(HERE / name for name in ("check.py", "families.py", "library.py", "peers.py")),
    *(BENCHMARK / name for name in ("measure.py", "peer_jax.py", "peer_torch.py", "workloads.py")),
]
# The plain lowering for the processor gives the expected values.
TARGETS = {"cpu": ["-O0"], "cuda": [], "cuda-emulated": []}


def compile_program(compiler: str, name: str, workload: Workload, folder: Path) -> None:
    source = folder / f"{name}.mlir"
    family = HERE / "programs" / source.name
    source.write_text(family.read_text() if name in FAMILIES else workload.source())
    # Host code has to run on another machine.
    cpu = "x86-64-v2" if platform.machine() == "x86_64" else "generic"
    for target, flags in TARGETS.items():
        command = [compiler, source.name, "--grad", f"--wrt={','.join(map(str, workload.wrt))}"]
        command += [f"--target={target}", f"--cpu={cpu}", *flags, "-o", f"{name}.{target}.so"]
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        if process.returncode != 0:
            sys.exit(process.stderr)


def main() -> None:
    programs = FAMILIES | WORKLOADS
    parser = argparse.ArgumentParser("tools/gpu_check", description=__doc__)
    parser.add_argument("archive", type=Path, help="the .tar.gz file to write")
    parser.add_argument("programs", nargs="*", default=list(programs), help=", ".join(programs))
    parser.add_argument(
        "--compiler", type=Path, default=HERE.parents[1] / "build/bin/autodiff-compile"
    )
    options = parser.parse_intermixed_args()
    if unknown := set(options.programs) - set(programs):
        sys.exit(f"error: no program {min(unknown)}; there are {', '.join(programs)}")
    with tempfile.TemporaryDirectory(dir=options.archive.parent) as scratch:
        for name in options.programs:
            compile_program(str(options.compiler.resolve()), name, programs[name], Path(scratch))
        draft = Path(scratch, "draft")
        with tarfile.open(draft, "w:gz") as archive:
            for file in [*SCRIPTS, *sorted(Path(scratch).glob("*.so"))]:
                archive.add(file, f"gpu_check/{file.name}")
        draft.replace(options.archive)
    print(f"{options.archive} has {options.archive.stat().st_size / 1e6:.1f} MB. Beside the GPU:")
    print(f"  tar xf {options.archive.name} && python3 gpu_check/check.py")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"error: {error}")
