# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Records a module by running its Python, and writes it as one function."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch._dynamo.source import ConstantSource
from torch._subclasses.fake_tensor import (
    DataDependentOutputException,
    DynamicOutputShapeException,
    FakeTensorMode,
)
from torch.fx.experimental.symbolic_shapes import DimDynamic, GuardOnDataDependentSymNode, ShapeEnv

from .._errors import CompileError
from ..builder import Module, Type, Value
from .formulas import Formulas
from .graph import Unsupported, Variable, prune
from .importer import Importer, Refusal
from .recorder import Recorder


def list_dynamic_axes(entry: Any, rank: int) -> set[int]:
    """Of an entry of `dynamic_shapes`."""
    pairs = entry.items() if isinstance(entry, dict) else enumerate(entry or [])
    return {
        axis % rank
        for axis, dim in pairs
        if not isinstance(dim, int | None) and dim != torch.export.Dim.STATIC
    }


@contextlib.contextmanager
def reporting() -> Iterator[None]:
    try:
        yield
    except (GuardOnDataDependentSymNode, DataDependentOutputException) as why:
        raise CompileError(
            "error: cannot export the model: it branches on the values of a tensor"
        ) from why
    except DynamicOutputShapeException as why:
        raise CompileError(
            f"error: cannot export the model: data decides the shape of {why.func}"
        ) from None
    except Unsupported as why:
        place = why.node.place if isinstance(why, Refusal) else None
        cause = why if isinstance(why, Refusal) else f"cannot export the model: {why}"
        raise CompileError(f"{'{}:{}: '.format(*place) if place else ''}error: {cause}") from None


class Recording:
    """`function`, called on fake tensors like `examples`. `shapes` says which extents of the
    leading ones are dynamic, and `is_varied` which may be differentiated."""

    def __init__(
        self,
        function: Callable[..., Any],
        examples: Sequence[Any],
        shapes: Sequence[Any],
        is_varied: Sequence[bool],
    ) -> None:
        self.sizes = ShapeEnv(duck_shape=False)
        recorder = Recorder(FakeTensorMode(shape_env=self.sizes, allow_non_fake_inputs=True))
        with (
            recorder.recording(),
            torch.enable_grad(),
            torch.compiler._session_flags(
                torch.compiler._IS_COMPILING, torch.compiler._IS_EXPORTING
            ),
        ):
            fakes = []
            for i, x in enumerate(examples):
                dynamic = list_dynamic_axes(shapes[i], x.ndim) if i < len(shapes) else set()
                sizes = [
                    self.make_size(n, f"extent_{i}_{axis}") if axis in dynamic else n
                    for axis, n in enumerate(x.shape)
                ]
                fakes.append(
                    recorder.make_input(
                        sizes, x.dtype, is_varied[i] and (x.is_floating_point() or x.is_complex())
                    )
                )
            self.inputs = list(recorder.inputs.values())
            results = torch.utils._pytree.tree_leaves(function(*fakes))
            self.outputs: list[Variable] = [recorder.read(x) for x in results if torch.is_tensor(x)]
            self.changes = {
                i: recorder.fetch(alias) for i, alias in enumerate(recorder.inputs) if alias.version
            }
            """The new values of the inputs that it has changed in place."""
            recorder.custom.finish()
        if any(alias.version for alias in recorder.constants):
            raise Unsupported("it changes its buffers; call model.eval() first")
        self.nodes = prune(recorder.nodes, self.inputs, [*self.outputs, *self.changes.values()])
        self.formulas = Formulas(recorder.fake_mode)

    def make_size(self, example: int, name: str) -> Any:
        source = ConstantSource(name)
        symbol = self.sizes.create_symbol(example, source, DimDynamic.DYNAMIC)
        return self.sizes.create_symintnode(symbol, hint=example, source=source)

    def check_assumptions(self, module: Module) -> None:
        """What tracing has assumed of the dynamic sizes, as checks at run time."""
        for guard in self.sizes.guards:
            if (formula := self.sizes.simplify(guard.expr)).free_symbols:
                module.op(
                    "cf.assert",
                    [module.evaluate(formula)],
                    [],
                    msg=f"the model was exported for sizes with {formula}",
                )


def as_argument(module: Module, type: Type) -> Value:
    """An export's arguments and results are tensors even without axes."""
    return Value(module, type, spelling=type.spell_tensor())


def unwrap(x: Value) -> Value:
    return replace(x, spelling="") if x.shape else x.module.op("tensor.extract", [x], [x.type])[0]


def refuse_hooks(model: Any) -> None:
    for name, parameter in model.named_parameters():
        if parameter._backward_hooks:
            raise Unsupported(f"the parameter {name} has a hook")


def write_model(model: Any, inputs: Sequence[Any], shapes: Sequence[Any], order: int) -> str:
    parameters = dict(model.named_parameters())

    def call(*fakes: Any) -> Any:
        return torch.func.functional_call(
            model, dict(zip(parameters, fakes[len(inputs) :], strict=True)), fakes[: len(inputs)]
        )

    def body(*arguments: Value) -> list[Value]:
        values = importer.receive(recording.inputs, [*map(unwrap, arguments)])
        importer.run(recording.nodes, values, order)
        recording.check_assumptions(importer.module)
        return [importer.module.as_tensor(values[x]) for x in recording.outputs]

    with reporting():
        refuse_hooks(model)
        examples = [*inputs, *parameters.values()]
        recording = Recording(call, examples, shapes, [True] * len(examples))
        if any(i >= len(inputs) for i in recording.changes):
            raise Unsupported("it changes its parameters")
        importer = Importer(recording.formulas, may_go_beyond=True)
        importer.module.function(
            body, [as_argument(importer.module, x.type) for x in recording.inputs], "main"
        )
    return str(importer.module)
