# RUN: env PYTHONPATH=%source/tools/benchmark %python %s
"""IREE compiles each dense f32 gradient of the benchmark, and agrees with the native back end."""

from pathlib import Path

import routes
from measure import measure_own
from workloads import WORKLOADS

names = [name for name, workload in WORKLOADS.items() if routes.is_dense_single(workload)]
assert len(names) >= 13, names
for name in names:
    workload = WORKLOADS[name]
    own = measure_own(["autodiff-run"], workload.source(), workload.inputs(), workload.wrt, 1)
    routes.measure_iree(Path("autodiff-opt"), workload, 1).check(own.results, f"{name} differs")
