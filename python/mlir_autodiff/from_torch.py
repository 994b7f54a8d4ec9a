# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiles and exports PyTorch models, with PyTorch's own gradients."""

import contextlib
import os
from collections.abc import Callable, Sequence
from typing import Any

from ._functions import Options, check_options, find_cache
from ._modules import warn
from ._torch.backend import Runner
from ._torch.export import write_model
from ._torch.segments import Specialized
from ._torch.training import write_step

__all__ = ["backend", "export", "export_training"]


def backend(
    graph: Any, examples: Sequence[Any], options: Options | None = None
) -> Callable[..., Any]:
    """The back end `"autodiff"` of `torch.compile`. What it cannot compile runs in PyTorch, with a
    `CompileWarning`."""
    chosen: Options = {"cache": find_cache(), **(options or {})}
    check_options(chosen)
    if other := chosen.keys() - {"cpu", "tuned", "cache"}:
        raise TypeError(f"the option {min(other)!r} does not apply to a PyTorch model")
    try:
        while True:
            with contextlib.suppress(Specialized):
                return Runner(graph, examples, chosen)
    except Warning:
        raise
    except Exception as why:
        warn(f"a whole graph runs in PyTorch: {str(why).strip().partition(chr(10))[0]}")
        eager: Callable[..., Any] = graph.forward
        return eager


def export(
    model: Any, *inputs: Any, dynamic_shapes: Sequence[Any] | None = None, order: int = 3
) -> str:
    """Text whose @main takes tensors like `inputs`, and then `model.parameters()`.

    `dynamic_shapes` has an entry for each input, as in `torch.export.export`. Where a derivative
    needs one of PyTorch's own formulas, the module has it up to `order`, and a higher one is an
    error.
    """
    return write_model(model, inputs, dynamic_shapes or [], order)


def export_training(
    path: str | os.PathLike[str],
    model: Any,
    optimizer: Any,
    *inputs: Any,
    max_norm: float | None = None,
    schedule: Callable[[Any], Any] | None = None,
    dynamic_shapes: Sequence[Any] | None = None,
) -> None:
    """Writes one step of training to `path`.mlir, and its state to `path`.safetensors.

    The function @step takes tensors like `inputs` and then the state, which it updates in place. It
    returns the model's results, of which the first is the loss. The gradients are clipped to
    `max_norm`. `schedule` takes the number of earlier steps, as a tensor, and scales the rate.
    """
    write_step(os.fspath(path), model, optimizer, inputs, dynamic_shapes or [], max_norm, schedule)
