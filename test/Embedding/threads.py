# RUN: %python %s %source/docs/examples/ode.mlir
"""Many modules at once under MLIR's threading come out as they do one by one."""

import sys

from commands import succeeds

modules = succeeds("autodiff-opt", sys.argv[1]) * 12
command = ["autodiff-opt", "--pass-pipeline=builtin.module(builtin.module(autodiff-reverse))"]
threaded = succeeds(*command, input=modules)
assert "autodiff.grad" in modules and "autodiff.grad" not in threaded
assert threaded == succeeds(*command, "--mlir-disable-threading", input=modules)
