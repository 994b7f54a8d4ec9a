# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Exports a PyTorch module through torch-mlir, in a form that has the same gradient."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_mlir import fx

from ._errors import CompileError


class Functional(torch.nn.Module):  # type: ignore[misc]
    """Takes the inputs of `model`, and then its parameters."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.names = [name for name, _ in model.named_parameters()]
        self.call = partial(torch.func.functional_call, model)

    def forward(self, *arguments: Any) -> Any:
        count = len(arguments) - len(self.names)
        return self.call(dict(zip(self.names, arguments[count:], strict=True)), arguments[:count])


def refuse_stopped_gradients(program: Any) -> None:
    """torch-mlir drops what stops a gradient, which would then flow."""
    inputs = program.graph_signature.user_inputs
    varied: set[Any] = set()
    for node in program.graph.nodes:
        value = node.meta.get("val")
        is_exact = torch.is_tensor(value) and not (value.is_floating_point() or value.is_complex())
        if is_exact or not (node.name in inputs or varied.intersection(node.all_input_nodes)):
            continue
        varied.add(node)
        name = str(node.target)
        if "detach" in name or ("set_grad_enabled" in name and not node.args[0]):
            cause = "detach" if "detach" in name else "torch.no_grad"
            raise CompileError(
                f"error: the export would lose this {cause}; compute the value outside of the "
                f"model, and pass it as an input\n{node.meta.get('stack_trace', '')}"
            )


def refuse_custom_gradients(results: Any) -> None:
    """An export has only the forward code of an autograd.Function."""
    leaves = torch.utils._pytree.tree_leaves(results)
    waiting: list[Any] = [getattr(leaf, "grad_fn", None) for leaf in leaves]
    seen = {None}
    while waiting:
        if (node := waiting.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            raise CompileError(
                f"error: the export would lose the custom gradient {node.name()}; write it with "
                "plain ops, or give it an autodiff.bprop rule in MLIR"
            )
        waiting += [earlier for earlier, _ in node.next_functions]


def changes_buffers(program: Any) -> bool:
    try:
        return bool(program.run_decompositions({}).graph_signature.buffers_to_mutate)
    except RuntimeError as error:
        # The exporter takes the wrapped model's buffers for constants.
        if "is mutated" in str(error):
            return True
        raise


def export(model: Any, *inputs: Any, dynamic_shapes: Sequence[Any] | None = None) -> str:
    """Text whose @main takes tensors like `inputs`, and then `model.parameters()`.

    `dynamic_shapes` has an entry for each input, as in `torch.export.export`.
    """
    parameters = [parameter.detach() for parameter in model.parameters()]
    # An input that is given twice would be exported as one.
    arguments = [x.detach().clone() for x in inputs] + parameters
    shapes = dynamic_shapes and ((*dynamic_shapes, *[None] * len(parameters)),)
    functional = Functional(model)
    with sdpa_kernel(SDPBackend.MATH), torch.enable_grad():
        program = torch.export.export(functional, tuple(arguments), dynamic_shapes=shapes)
        if changes_buffers(program):
            raise CompileError("error: the model changes its buffers; call model.eval() first")
        refuse_stopped_gradients(program)
        traced = (x.detach().requires_grad_(x.is_floating_point()) for x in arguments)
        refuse_custom_gradients(functional(*traced))
        return str(fx.export_and_import(program, output_type="linalg-on-tensors"))
