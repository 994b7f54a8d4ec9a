# RUN: env PYTHONPATH=%source/tools/benchmark %python %s
"""LLVM's own tools give each gradient of the benchmark, with and without deallocation."""

from pathlib import Path

import routes
from measure import measure_own
from workloads import WORKLOADS

for name, workload in WORKLOADS.items():
    own = measure_own(["autodiff-run"], workload.source(), workload.inputs(), workload.wrt, 1)
    for frees in True, False:
        stock = routes.measure_stock(Path("autodiff-opt"), workload, own.results, frees)
        stock.check(own.results, f"{name} differs")
