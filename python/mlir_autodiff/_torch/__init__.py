# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The importer of PyTorch's programs, and the back end of `torch.compile` that runs what it gives.

`recorder` runs a program on fake tensors, and gives a `graph` of ATen ops without mutation.
`importer` turns that into ops. `backend` cuts it at the ops that stay in PyTorch, and `calls` makes
each part a node of autograd.
"""

# Each of these adds its ops to the importer's table.
from . import elementwise, indexing, linalg, networks, random, recurrent  # noqa: F401, I001
from . import reductions, structure, windows  # noqa: F401
