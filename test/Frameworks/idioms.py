# RUN: %python %s
"""What exporters leave in a module is differentiated as they would, and what they drop is refused."""

import mlir_autodiff as ad
import torch
from commands import raises
from harness import assert_close
from mlir_autodiff import from_torch

torch.manual_seed(0)
x = torch.randn(2, 3, 4, 5, dtype=torch.float64)
ramp = torch.arange(5.0)


class Wrap(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, x):
        return (self.f(x) * ramp).sin().sum()


def put(x):
    y = x.flatten(0, 2).clone()
    y[torch.tensor([3, 1])] = 2 * x[1, 0, :2]
    return y


def stopped(x):
    with torch.no_grad():
        y = x.sin()
    return x * y


class Custom(torch.autograd.Function):
    forward = staticmethod(lambda context, x: x.round())
    backward = staticmethod(lambda context, dout: dout)


attend = lambda x: torch.nn.functional.scaled_dot_product_attention(x, x + 1, x * 2, is_causal=True)
for f in [attend, put, lambda x: x.cumsum(1), lambda x: x.cumprod(2), lambda x: x.sort(descending=True)[0], lambda x: x * ramp.detach()]:
    gradient, value = torch.func.grad_and_value(Wrap(f))(x)
    for got, want in zip(ad.value_and_grad(from_torch.export(Wrap(f), x))(x), (value, gradient), strict=True):
        assert_close(got, want.numpy(), rtol=1e-9)

for f, pattern in [(lambda x: x * x.detach(), "lose this detach"), (stopped, "lose this torch.no_grad"), (Custom.apply, "custom gradient Custom"),
                   (torch.nn.BatchNorm2d(3).double(), "model.eval"), (torch.nn.Dropout(), "evaluation mode")]:
    raises(ad.CompileError, pattern, lambda f=f: ad.value_and_grad(from_torch.export(Wrap(f), x)))
