# RUN: %python %s
"""What autodiff-opt adds to mlir-opt's handling of files and failures."""

import resource
from pathlib import Path

from commands import refuses, run_tests, succeeds, write

OPT = "autodiff-opt"

SOURCE = """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = autodiff.exp %x : tensor<2xf32>
  return %0 : tensor<2xf32>
}"""


def test_input_and_output():
    printed = succeeds(OPT, write("a.mlir", SOURCE))
    assert "autodiff.exp" in printed
    assert succeeds(OPT, input=SOURCE) == printed
    assert succeeds(OPT, write("marked.mlir", SOURCE.encode("utf-8-sig"))) == printed
    assert succeeds(OPT, "a.mlir", "-o", "a.mlir") == ""
    assert Path("a.mlir").read_text() == printed


def test_listings():
    assert {"autodiff", "linalg", "gpu"} <= set(
        succeeds(OPT, "--show-dialects").replace(",", " ").split()
    )
    usage = succeeds(OPT, "--help")
    assert all(
        flag in usage for flag in ("--autodiff-reverse", "--autodiff-to-cpu", "--canonicalize")
    )


def test_failures():
    command = [OPT, write("a.mlir", SOURCE), "-o", write("earlier.mlir", "kept")]
    refuses("'missing.mlir': No such file", OPT, "missing.mlir")
    refuses("--no-such-pass", *command, "--no-such-pass")
    refuses("colour", *command, "--autodiff-reverse=colour=red")
    refuses("sideways", *command, "--autodiff-reverse=mode=sideways")
    refuses("no-such-pass", *command, "--pass-pipeline=builtin.module(no-such-pass)")
    refuses("@g", *command, "--autodiff-reverse=entry=g")
    refuses("cannot write.*missing/out.mlir", OPT, "a.mlir", "-o", "missing/out.mlir")
    refuses(
        "cannot write",
        *command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)),
    )
    write("a.mlir", SOURCE.replace("exp %x", "exp %y"))
    refuses("a.mlir:2:", *command)


run_tests(globals())
