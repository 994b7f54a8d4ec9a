# RUN: %python %source/docs/examples/digits.py > %t
# RUN: FileCheck %s < %t
# RUN: %python %s %t

# CHECK: func.func @network(
# CHECK: autodiff.relu
# CHECK: func.func @network_grad(
# CHECK: autodiff.matmul {{.*}} adjoint_a
# CHECK: Alpaydin

import re
import sys
from pathlib import Path

output = Path(sys.argv[1]).read_text()
losses = [float(loss) for loss in re.findall(r"epoch +\d+ +loss (\S+)", output)]
assert losses[-1] < losses[len(losses) // 2] < losses[0] and losses[-1] < 0.05 * losses[0], losses
right, count = map(int, re.search(r"accuracy.*\((\d+) of (\d+)", output).groups())
assert count > 300 and right >= 0.96 * count, (right, count)
