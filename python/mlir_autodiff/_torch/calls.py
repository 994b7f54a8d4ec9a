# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Compiled programs as nodes of autograd. The backward of one is a program too."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from .._errors import CallError, CompileError
from .._functions import Context, Function, Options, Result
from .._library import Tensor, c
from .._modules import transform, warn
from ..builder import Value
from ..builder.arithmetic import stop_gradient
from .formulas import Formulas
from .graph import Key, Unsupported, Variable
from .importer import Importer, Values
from .linalg import LINALG_ERROR

Positions = tuple[int, ...]


class Program(Protocol):
    inputs: list[Key]
    outputs: list[Variable]

    def emit(self, importer: Importer, values: Values, order: int) -> list[Value]: ...

    def replay(self, arguments: Sequence[Any]) -> Sequence[Any]:
        """Runs it in PyTorch."""

    def find_sources(self, of: Positions) -> set[int]:
        """The inputs that may get a gradient from the outputs `of`."""


class Pullback:
    """Takes the inputs of `parent` and cotangents for its outputs `of`. Gives the gradients
    `wrt`."""

    def __init__(self, parent: Program, of: Positions, wrt: Positions) -> None:
        self.parent, self.of, self.wrt = parent, of, wrt
        self.inputs = [*parent.inputs, *(parent.outputs[i].like(True) for i in of)]
        self.outputs = [parent.inputs[i].like(True) for i in wrt]

    def emit(self, importer: Importer, values: Values, order: int) -> list[Value]:
        def body(own: Values) -> list[Value]:
            results = self.parent.emit(importer, own, order + 1)
            return [results[i] for i in self.of]

        count = len(self.parent.inputs)
        callee, operands = importer.outline({x: values[x] for x in self.inputs[:count]}, body)
        operands += [values[x] for x in self.inputs[count:]]
        types = [*callee.results, *(x.type for x in self.outputs)]
        return importer.module.op("autodiff.vjp", operands, types, callee=callee, wrt=self.wrt)[
            len(self.of) :
        ]

    def replay(self, arguments: Sequence[Any]) -> Sequence[Any]:
        # One argument may depend on another, but these views of them do not.
        given = [x.view_as(x) for x in arguments[: len(self.parent.inputs)]]
        outputs, cotangents = self.parent.replay(given), arguments[len(given) :]
        pairs = [
            (outputs[i], x)
            for i, x in zip(self.of, cotangents, strict=True)
            if outputs[i].requires_grad
        ]
        return tuple(
            torch.autograd.grad(
                [x for x, _ in pairs],
                [given[i] for i in self.wrt],
                [x for _, x in pairs],
                create_graph=True,
                materialize_grads=True,
            )
        )

    def find_sources(self, of: Positions) -> set[int]:
        return self.parent.find_sources(self.of) | set(
            range(len(self.parent.inputs), len(self.inputs))
        )


@functools.cache
def find_openmp() -> int | None:
    """The function by which PyTorch starts its threads."""
    function = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return function and ctypes.cast(function, ctypes.c_void_p).value


WORDS = ctypes.sizeof(Tensor) // 8
"""The words of a `Tensor`, the first of which is its address."""


def view_words(tensors: Any) -> NDArray[np.uint64]:
    return np.frombuffer(tensors, np.uint64)


class Residuals:
    """The last results of a call, which only another call reads."""

    def __init__(self, outputs: Any, first: int, context: Context) -> None:
        self.outputs, self.first, self.context = outputs, first, context
        self.words = view_words(outputs)[first * WORDS :]

    def __del__(self) -> None:
        self.context.dropped.extend(self.outputs[self.first :])


class Code(Function):
    """Compiled code that reads PyTorch's tensors where they are, and runs on its threads."""

    _last: tuple[list[Any], Any] = [], None
    """The shapes of the last call's arguments, and inputs that have those."""

    def _create_context(self, device: int | None) -> Context:
        context = super()._create_context(device)
        c.autodiffContextSetParallel(context.handle, find_openmp())
        return context

    def describe(
        self, arguments: Sequence[Any], residuals: Residuals | None, seeds: Sequence[Any]
    ) -> Any:
        """The inputs of a call. A small model's step has no time to fill each by itself."""
        tensors, kind = [*arguments, *seeds], type(self._code.inputs)
        start, end = len(arguments), len(self._code.inputs) - len(seeds)
        shapes, (known, blank) = [x.shape for x in tensors], self._last
        if blank is None or shapes != known:
            blank = kind.from_buffer_copy(self._code.inputs)
            for tensor, shape in zip(blank[:start] + blank[end:], shapes, strict=True):
                tensor.rank, tensor.shape[: len(shape)] = len(shape), shape
            self._last = shapes, blank
        inputs = kind.from_buffer_copy(blank)
        words = view_words(inputs)
        words[: start * WORDS : WORDS] = [x.data_ptr() for x in arguments]
        words[end * WORDS :: WORDS] = [x.data_ptr() for x in seeds]
        if residuals:
            words[start * WORDS : end * WORDS] = residuals.words
        return inputs

    def run(
        self,
        arguments: Sequence[Any],
        variables: Sequence[Variable],
        residuals: Residuals | None = None,
        seeds: Sequence[Any] = (),
    ) -> tuple[list[Any], Residuals]:
        """Takes dense tensors. Gives a tensor for each of `variables`, and the other results."""
        self.threads = torch.get_num_threads()
        try:
            outputs, context = self._invoke(self.describe(arguments, residuals, seeds))
        except CallError as error:
            # Programs catch this in order to try again, with a larger diagonal.
            if LINALG_ERROR in str(error):
                raise torch.linalg.LinAlgError(str(error)) from None
            raise
        results = [Result(tensor, context) for tensor in outputs[: len(variables)]]
        return to_tensors(results, variables), Residuals(outputs, len(variables), context)


def make_dense(x: Any) -> Any:
    return (
        x
        if x.is_contiguous() and not x.is_conj() and not x.is_neg()
        else x.resolve_conj().resolve_neg().contiguous()
    )


def to_tensors(results: Sequence[Result], variables: Sequence[Variable]) -> list[Any]:
    """The results, without copies. NumPy knows neither `bfloat16` nor our integers' signs."""
    tensors = (torch.from_numpy(np.asarray(x)) for x in results)
    return [
        x if x.dtype == variable.dtype else x.view(variable.dtype)
        for variable, x in zip(variables, tensors, strict=True)
    ]


def get_type(key: Key) -> Any:
    return key.type if isinstance(key, Variable) else Variable((), get_number_type(key)).type


def get_number_type(key: Key) -> Any:
    return torch.int64 if getattr(key, "is_integer", True) else torch.float64


@dataclass
class Halves:
    """A module with a forward and a backward function. Each is compiled at its first use."""

    text: str
    options: Options

    @functools.cached_property
    def forward(self) -> Code:
        return Code(self.text, {**self.options, "entry": "main_forward"})

    @functools.cached_property
    def backward(self) -> Code:
        return Code(self.text, {**self.options, "entry": "main_backward"})


class Compiled:
    """Compiles a program when it is needed, for the outputs that turn out to have cotangents."""

    def __init__(self, program: Program, formulas: Formulas, options: Options) -> None:
        self.program, self.formulas, self.options = program, formulas, options
        self.active = tuple(i for i, x in enumerate(program.outputs) if x.is_active)
        is_loss = self.active and not program.outputs[self.active[0]].sizes
        self.expected = self.active[:1] if is_loss else self.active
        """The outputs that had cotangents last time. At first, a leading scalar is taken for a
        loss."""
        self._halves: dict[tuple[Positions, Positions], Halves] = {}
        self._pullbacks: dict[tuple[Positions, Positions], Callable[..., Sequence[Any]]] = {}
        self._sources = functools.cache(program.find_sources)

    def write(self, of: Positions) -> str:
        importer, program = Importer(self.formulas), self.program

        def body(*arguments: Value) -> list[Value]:
            results = program.emit(
                importer, importer.receive(program.inputs, arguments), int(bool(of))
            )
            return [x if i in of else stop_gradient(x) for i, x in enumerate(results)]

        importer.module.function(body, [*map(get_type, program.inputs)], "main")
        return str(importer.module)

    @functools.cached_property
    def plain(self) -> Code:
        return Code(self.write(()), self.options)

    def choose_sources(self, of: Positions, is_wanted: Sequence[bool]) -> Positions:
        return tuple(i for i in sorted(self._sources(of)) if is_wanted[i])

    def split(self, of: Positions, wrt: Positions) -> Halves:
        if (of, wrt) not in self._halves:
            text = transform(
                self.write(of),
                f"autodiff-reverse{{entry=main mode=split lean wrt={','.join(map(str, wrt))}}}",
            )
            self._halves[of, wrt] = Halves(text, self.options)
        return self._halves[of, wrt]

    def pull_back(self, of: Positions, wrt: Positions) -> Callable[..., Sequence[Any]]:
        if (of, wrt) not in self._pullbacks:
            pullback = Pullback(self.program, of, wrt)
            compiled = self._pullbacks[of, wrt] = Compiled(pullback, self.formulas, self.options)
            try:
                compiled.prepare()
            except (Unsupported, CompileError) as why:
                warn(f"a higher derivative runs in PyTorch: {str(why).splitlines()[0]}")
                self._pullbacks[of, wrt] = lambda *arguments: pullback.replay(arguments)
        return self._pullbacks[of, wrt]

    def prepare(self) -> None:
        """Compiles what the first call will need."""
        wrt = self.choose_sources(
            self.expected, [getattr(x, "is_active", False) for x in self.program.inputs]
        )
        _ = self.split(self.expected, wrt).forward if wrt else self.plain

    def __call__(self, *arguments: Any) -> Sequence[Any]:
        dense = [*map(make_dense, arguments)]
        if self.active and torch.is_grad_enabled() and any(x.requires_grad for x in dense):
            return tuple(Call.apply(self, *dense))
        return self.plain.run(dense, self.program.outputs)[0]


def is_wanted(node: Any) -> bool:
    """Whether the backward pass that is under way goes on to `node`."""
    try:
        return bool(node and torch._C._will_engine_execute_node(node))
    except RuntimeError:
        # It refuses to answer for a leaf whose gradient `torch.autograd.grad` is to return.
        return True


class Call(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, compiled: Compiled, *arguments: Any) -> tuple[Any, ...]:
        of = compiled.expected
        wrt = compiled.choose_sources(of, context.needs_input_grad[1:])
        code = compiled.split(of, wrt).forward if wrt else compiled.plain
        outputs, context.residuals = code.run(arguments, compiled.program.outputs)
        context.compiled, context.prepared = compiled, (of, wrt)
        context.layouts = [(x.shape, x.dtype) for x in outputs]
        context.save_for_backward(*arguments)
        context.set_materialize_grads(False)
        context.mark_non_differentiable(
            *(x for i, x in enumerate(outputs) if i not in compiled.active)
        )
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *cotangents: Any) -> tuple[Any, ...]:
        compiled, arguments = context.compiled, context.saved_tensors
        of = tuple(i for i in compiled.active if cotangents[i] is not None)
        given = [x if x is None else make_dense(x.to_dense()) for x in cotangents]
        residuals = context.residuals
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            context.residuals = None
        if torch.is_grad_enabled():
            wrt = compiled.choose_sources(
                of, [is_wanted(node) for node, _ in context.next_functions]
            )
            gradients = (
                compiled.pull_back(of, wrt)(*arguments, *(given[i] for i in of)) if wrt else []
            )
        elif wrt := compiled.choose_sources(of, context.needs_input_grad[1:]):
            halves = compiled.split(of, wrt)
            if context.prepared != (of, wrt):
                compiled.expected = of
                _, residuals = halves.forward.run(arguments, compiled.program.outputs)
            # No element is read of the cotangent of an output that is stopped.
            seeds = [
                torch.empty(shape, dtype=dtype) if x is None else x
                for x, (shape, dtype) in zip(given, context.layouts, strict=True)
                if dtype.is_floating_point or dtype.is_complex
            ]
            sources = [compiled.program.inputs[i] for i in wrt]
            gradients, _ = halves.backward.run(arguments, sources, residuals, seeds)
        else:
            gradients = []
        found = dict(zip(wrt, gradients, strict=True))
        return None, *map(found.get, range(len(arguments)))
