# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The importer of jaxprs, and the primitive that runs what it gives."""

# Each of these adds its primitives to the importer's table.
from . import control, elementwise, householder, indexing, linalg, random, refusals  # noqa: F401, I001
from . import sparse, structure, windows  # noqa: F401
