# REQUIRES: mpi
# UNSUPPORTED: asan
# RUN: %python %s %cc libmpich.so.12 %mpirun
"""C hosts that start or finalize MPI themselves, and that fork."""

import os
import sys
from pathlib import Path

from commands import refuses, scratch_folder, start, succeeds, write

CC, LIBRARY, *MPIRUN = sys.argv[1:]
HOST = Path(__file__).parent / "Inputs" / "host.c"
IS_OPEN_MPI = LIBRARY.endswith("libmpi.so.40")
SUM = """func.func @sum(%x: tensor<f64>) -> tensor<f64> {
  %0 = autodiff.all_reduce %x : tensor<f64>
  return %0 : tensor<f64>
}"""
FINALIZED = "sum.mlir:2:8: error: the host has finalized MPI before this sum"
FORKED = "sum.mlir:2:8: error: a child of fork cannot take part in its parent's sums"


def expect(steps, lines, *prefix):
    """Each of two processes takes `steps`, prints `lines` and succeeds."""
    process = start(*MPIRUN, "-n", "2", *prefix, "./host", *steps.split(), timeout=120)
    assert process.returncode == 0 and sorted(process.stdout.splitlines()) == sorted(2 * lines), process


with scratch_folder():
    succeeds("autodiff-compile", write("sum.mlir", SUM), "-o", "sum.so")
    library = LIBRARY if "/" in LIBRARY else f"-l:{LIBRARY}"
    succeeds(CC, "-fno-pic", "-no-pie", "-I.", *["-DOPEN_MPI"] * IS_OPEN_MPI, HOST, "./sum.so", library, "-o", "host")
    assert not IS_OPEN_MPI or "_COPY" in succeeds("llvm-readelf", "--relocations", "host")

    expect("start sum finalize sum", ["sum 2", FINALIZED])
    expect("start hide-launcher sum finalize", ["sum 2"])
    expect("sum finalize", ["sum 2"])
    expect("child-fails sum child-ends child-fails child-sums sum", ["sum 2", FORKED, "sum 2"])
    assert succeeds("./host", "sum", "child-sums") == "sum 1\nsum 1\n"

    # Some launchers tell a process its rank, but not how many there are.
    if IS_OPEN_MPI:
        expect("sum", ["sum 2"], "env", "-u", "OMPI_COMM_WORLD_SIZE", "-u", "OMPI_COMM_WORLD_RANK")
    else:
        expect("sum", ["sum 2"], "-pmi-port")
        # MPICH finds itself alone under a launcher that speaks only PMIx.
        stranger = os.environ | {"PMIX_RANK": "1", "AUTODIFF_MPI_LIBRARY": LIBRARY}
        refuses("sees other processes", "autodiff-run", "sum.mlir", "--input=1", env=stranger)
