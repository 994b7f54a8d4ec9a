# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Trains a PyTorch module through its compiled gradient, on batches of any size."""

import mlir_autodiff
import torch
from mlir_autodiff import from_torch


class Regression(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layer = torch.nn.Linear(3, 1)

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.mse_loss(self.layer(x), y)


torch.manual_seed(0)
model, batch = Regression(), {0: torch.export.Dim("batch")}
module = from_torch.export(model, torch.ones(4, 3), torch.ones(4, 1), dynamic_shapes=[batch, batch])
step = mlir_autodiff.value_and_grad(module, wrt=[2, 3])

# These share their memory with the model.
weights = [parameter.detach().numpy() for parameter in model.parameters()]
for size in range(10, 110):
    x = torch.randn(size, 3)
    loss, gradients = step(x, x @ torch.tensor([[1.0], [2.0], [3.0]]), *weights)
    for weight, gradient in zip(weights, gradients, strict=True):
        weight -= 0.1 * gradient
print(model.layer.weight.detach().numpy().round(3))
