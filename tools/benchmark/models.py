# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Exports real models from PyTorch and JAX, and compares their gradients and times with ours.

It fails if the gradient in any input or parameter is off by over 1e-3 of its norm.
"""

import argparse
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mlir_autodiff
import numpy as np
import torch
from mlir_autodiff import from_jax, from_torch
from torch.nn import functional
from torch_mlir import fx


@dataclass
class Export:
    module: mlir_autodiff.Source
    arguments: list[Any]
    wrt: list[int]
    # The framework's own loss, and then its gradients.
    step: Callable[[], list[Any]]


class Loss(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, loss: Callable[[Any, Any, Any], Any]) -> None:
        super().__init__()
        self.model, self.loss = model.eval(), loss

    def forward(self, x: Any, y: Any) -> Any:
        return self.loss(self.model, x, y)


def classify(model: Any, x: Any, y: Any) -> Any:
    return functional.cross_entropy(model(x), y)


def of_torch(
    module: mlir_autodiff.Source, loss: Loss, x: Any, y: Any, weights: list[Any]
) -> Export:
    tensors = [x.requires_grad_(x.is_floating_point()), y, *weights]
    wrt = [i for i, tensor in enumerate(tensors) if tensor.requires_grad]

    def step() -> list[Any]:
        value = loss(x, y)
        return [value.detach(), *torch.autograd.grad(value, [tensors[i] for i in wrt])]

    return Export(module, [tensor.detach().numpy() for tensor in tensors], wrt, step)


def of_jax(loss: Callable[..., Any], *inputs: Any) -> Export:
    """Only the last input is of integers."""
    wrt = list(range(len(inputs) - 1))
    derivative = jax.jit(jax.value_and_grad(loss, wrt))
    arguments = [np.asarray(x) for x in inputs]

    def step() -> list[Any]:
        return list(jax.block_until_ready(jax.tree.leaves(derivative(*inputs))))

    return Export(from_jax.export(loss, *inputs), arguments, wrt, step)


def mlp() -> Export:
    """Exported for batches of 5, and run on 256."""
    nn, batch = torch.nn, {0: torch.export.Dim("batch")}
    layers = [nn.Linear(784, 512), nn.GELU(), nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 10)]
    loss, x, y = (
        Loss(nn.Sequential(*layers), classify),
        torch.randn(256, 784),
        torch.arange(256) % 10,
    )
    module = from_torch.export(loss, x[:5], y[:5], dynamic_shapes=[batch, batch])
    return of_torch(module, loss, x, y, list(loss.parameters()))


def resnet18(dtype: Any = torch.float32) -> Export:
    """Exported with its weights as constants, which are lifted and then found by their values."""
    import timm

    loss = Loss(timm.create_model("resnet18.a1_in1k", pretrained=True).to(dtype), classify)
    x, y = torch.randn(8, 3, 224, 224).to(dtype), torch.arange(8)
    exported = fx.export_and_import(loss, x, y, output_type="linalg-on-tensors")
    module, lifted = mlir_autodiff.lift_constants(str(exported))
    known = {t.detach().numpy().tobytes(): t for t in [*loss.parameters(), *loss.buffers()]}
    export = of_torch(module, loss, x, y, [known[value.tobytes()] for value in lifted.values()])
    if len(export.wrt) != 1 + len(list(loss.parameters())):
        sys.exit("error: a parameter was not lifted")
    return export


def lstm() -> Export:
    model = torch.nn.LSTM(64, 128, num_layers=2, batch_first=True)
    loss = Loss(model, lambda model, x, y: functional.mse_loss(model(x)[0], y))
    x, y = torch.randn(32, 20, 64), torch.randn(32, 20, 128)
    return of_torch(from_torch.export(loss, x, y), loss, x, y, list(loss.parameters()))


def distilgpt2() -> Export:
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    loss = Loss(model, lambda model, x, y: model(x, labels=y, use_cache=False).loss)
    x = torch.randint(50257, (2, 128))
    return of_torch(from_torch.export(loss, x, x), loss, x, x, list(loss.parameters()))


def draw(*shape: int, scale: float = 1) -> Any:
    return jnp.asarray(torch.randn(shape).numpy() * scale)


def jax_convolution() -> Export:
    def loss(x: Any, kernel: Any, dense: Any, labels: Any) -> Any:
        h, window = jax.nn.relu(jax.lax.conv(x, kernel, (1, 1), "SAME")), (1, 1, 2, 2)
        h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, window, window, "VALID")
        scores = jax.nn.log_softmax(h.reshape(len(x), -1) @ dense)
        return -jnp.take_along_axis(scores, labels[:, None], 1).mean()

    weights = draw(32, 16, 3, 3, scale=0.1), draw(8192, 10, scale=0.01)
    return of_jax(loss, draw(32, 16, 32, 32), *weights, jnp.arange(32) % 10)


def jax_recurrence() -> Export:
    def loss(weight: Any, embedding: Any, tokens: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            return (jnp.tanh(state @ weight + x),) * 2

        states = jax.lax.scan(step, jnp.zeros(128), embedding[tokens])[1]
        return jnp.cumsum(jax.nn.softmax(states @ states.T / 11) @ states, 0).var()

    return of_jax(loss, draw(128, 128, scale=0.05), draw(100, 128), jnp.arange(256) ** 2 % 100)


MODELS = {f.__name__: f for f in [mlp, resnet18, lstm, distilgpt2, jax_convolution, jax_recurrence]}


def time_call(call: Callable[[], object], count: int) -> float:
    times = []
    for _ in range(2 + count):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[2:])


def find_error(export: Export, step: mlir_autodiff.ValueAndGrad | None = None) -> float:
    step = step or mlir_autodiff.value_and_grad(export.module, export.wrt)
    loss, gradients = step(*export.arguments)
    pairs = zip([loss, *gradients], map(np.asarray, export.step()), strict=True)
    return float(np.max([np.linalg.norm(got - want) / np.linalg.norm(want) for got, want in pairs]))


def compare(name: str, calls: int) -> None:
    torch.manual_seed(0)
    export = MODELS[name]()
    start = time.perf_counter()
    step = mlir_autodiff.value_and_grad(export.module, export.wrt)
    seconds = time.perf_counter() - start
    # In f32, rounding decides the side of a few of ResNet's millions of kinks.
    error = find_error(resnet18(torch.float64)) if name == "resnet18" else find_error(export, step)
    own, other = time_call(lambda: step(*export.arguments), calls), time_call(export.step, calls)
    cells = f"{len(export.wrt)} | {error:.1e} | {seconds:.1f} | {own:.1f} | {other:.1f}"
    print(f"| {name} | {cells} |", flush=True)
    if not error <= 1e-3:
        sys.exit(f"error: a gradient of {name} differs from its framework's")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--calls", type=int, default=7, help="how many calls to time")
    options = parser.parse_args()
    if unknown := set(options.models) - MODELS.keys():
        sys.exit(f"error: no model {min(unknown)}; there are {', '.join(MODELS)}")
    warnings.filterwarnings("ignore", "The tensor attributes .* were assigned during export")
    print("| Model | Gradients | Largest error | Compiling, s | Step, ms | Its framework's, ms |")
    print("| --- | --: | --: | --: | --: | --: |")
    for name in options.models:
        compare(name, options.calls)


if __name__ == "__main__":
    main()
