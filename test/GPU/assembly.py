# REQUIRES: ptxas
# UNSUPPORTED: asan
# RUN: %python %s %source
"""ptxas assembles the kernels of every op family and benchmark, and the latter spill nothing.

Two that are bound by memory access it by vectors, sum without atomics, and keep to a budget of instructions.
"""

import os
import re
import sys
from pathlib import Path

from commands import refuses, scratch_folder, succeeds, write
from harness import assemble

TOOLS = Path(sys.argv[1], "tools")
FAMILIES = Path(__file__).parent / "Inputs/families"
sys.path += [str(TOOLS), str(TOOLS / "benchmark")]

from count_ptx import count, run  # noqa: E402
from workloads import WORKLOADS  # noqa: E402

# Instructions for each element.
BUDGETS = {"broadcast": 61, "norm_cross_entropy": 78}

# Thread t runs 1 instruction, then 3 in each of t + 1 rounds, and then 1.
LOOP = "mov.u32 %r1, %tid.x;\n$L:\nadd.s32 %r1, %r1, -1;\nsetp.lt.s32 %p1, %r1, 0;\n@!%p1 bra $L;\nret;"
assert run(LOOP, blocks=2, threads=4).total() == 2 * (4 + 3 * 10 + 4)

for name, workload in WORKLOADS.items():
    flags = ["--grad", f"--wrt={','.join(map(str, workload.wrt))}"]
    report = assemble(workload.source(), flags)
    assert set(re.findall(r"(\d+) bytes spill", report)) == {"0"}, f"{name}: {report}"
    if name in BUDGETS:
        with scratch_folder():
            succeeds("autodiff-compile", write("a.mlir", workload.source()), *flags, "--emit=ptx", "-o", "a.ptx")
            ptx = Path("a.ptx").read_text()
            assert 50 < count(Path("a.mlir"), flags).total() / 2**22 < BUDGETS[name], name
        assert "ld.global.nc.v4" in ptx and "st.global.v4" in ptx, name
        assert not re.search(r"atom\S*\.(add|cas)", ptx), name

for program in FAMILIES.glob("*.mlir"):
    assert "registers" in assemble(program.read_text(), ["--grad"])

with scratch_folder():
    program = FAMILIES / "elementwise.mlir"
    succeeds("autodiff-compile", program, "--emit=cubin", "--chip=sm_90", "-o", "a.cubin")
    assert Path("a.cubin").read_bytes().startswith(b"\x7fELF")
    refuses("needs CUDA's libdevice", "autodiff-compile", program, "--emit=ptx", "-o", "a.ptx", env=os.environ | {"CUDA_HOME": "."})
