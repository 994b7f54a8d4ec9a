"""Checks many small functions, and their derivatives, in a few compiled modules.

    with Batch() as batch:
        batch.values(op("autodiff.argmax", "axis = 0"), [x], lambda x: x.argmax(0))
        batch.gradients(op("autodiff.mul"), [x, y], np.multiply, order=2)
        batch.gradients("%r = math.exp %a : $T0\\n return %r : $R0", [x], np.exp)
        batch.expect("func.func @f(%x: f32) -> f32 { ... }", [np.float32(1)], [2.0])

A function is written in one of three ways:

- `op(name, attributes)`: one op in generic form, applied to all the inputs.
- A body, whose arguments are `%a`, `%b`, `%c`, ... and which ends with `return`.
- Whole functions, of which `@f` is checked. Each case has its own namespace of symbols.

In the text, `$T0`, `$T1`, ... stand for the types of the inputs, `$R0`, `$R1`, ... for those of the
expected results, and `$E` for the first input's element type. Text that uses them is checked twice,
with static extents and with `?`, unless `dynamic=False`. An array is a tensor; as an input, a
NumPy scalar or Python float is a scalar, and a Python int is an `index`. Results are tensors, and
floats among them have the precision of the first float input. Spell out a type to get another.

References are called in double precision, and return an array or a tuple of arrays.
"""

import os
import re
import string
import traceback
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from differences import derivative, directions, inner, random_like, widen
from harness import TOLERANCES, RunError, assert_all_close, assert_close, run

# Upstream's deallocation takes time quadratic in the size of a module.
CASES_PER_MODULE = 8 if os.environ.get("AUTODIFF_TEST_BACKEND") else 40

# Otherwise, second derivatives and jvps take turns at static extents and `?`, from case to case.
ALL_SHAPES = os.environ.get("AUTODIFF_TEST_SHAPES") == "all"

# By order of derivative: the step of finite differences, and the relative error that they reach.
STEPS = {1: 1e-5, 2: 2e-4}
DIFFERENCE_ERRORS = {1: 1e-7, 2: 1e-5}


def op(name, attributes=""):
    """A function that is one op, such as `op("autodiff.cumsum", "axis = 1")`."""

    def body(operands, operand_types, result_types):
        results = ", ".join(f"%r{i}" for i in range(len(result_types)))
        types = ", ".join(result_types)
        return (
            f'  {results} = "{name}"({", ".join(operands)}) {{{attributes}}}'
            f" : ({', '.join(operand_types)}) -> ({types})\n  return {results} : {types}"
        )

    return body


def element_type(dtype):
    bits = 8 * dtype.itemsize
    names = {"b": "i1", "i": f"i{bits}", "f": f"f{bits}", "c": f"complex<f{bits // 2}>"}
    return names[dtype.kind]


def type_of(value, dynamic=False):
    """The MLIR type of an input."""
    if type(value) is int:
        return "index"
    element = element_type(np.asarray(value).dtype)
    if not isinstance(value, np.ndarray):
        return element
    return f"tensor<{''.join('?x' if dynamic else f'{n}x' for n in value.shape)}{element}>"


def _precision(mlir_type):
    """The real float type within a type, or None if it is not differentiable."""
    found = re.search(r"b?f(16|32|64)", mlir_type)
    return found and found[0]


def _as_list(results):
    return [np.asarray(r) for r in (results if isinstance(results, tuple | list) else [results])]


@dataclass
class _Function:
    """`text` defines the function `@name`, and all that it calls."""

    text: str
    name: str
    arguments: list[str]
    results: list[str]

    @staticmethod
    def instantiate(source, inputs, expected, dynamic):
        floats = [np.finfo(a.dtype).dtype for a in map(np.asarray, inputs) if a.dtype.kind in "fc"]

        def result_type(value):
            value = np.asarray(value)
            if floats and value.dtype.kind in "fc":
                kind = np.complex64 if value.dtype.kind == "c" else np.float16
                value = np.empty(value.shape, np.result_type(floats[0], kind))
            return type_of(value, dynamic)

        arguments = {f"T{i}": type_of(x, dynamic) for i, x in enumerate(inputs)}
        results = {f"R{i}": result_type(r) for i, r in enumerate(expected) if r is not None}
        names = [f"%{letter}" for letter in string.ascii_lowercase[: len(inputs)]]
        if callable(source):
            source = source(names, list(arguments.values()), list(results.values()))
        if "func.func" not in source:
            returned = source.rpartition("return")[2].partition(":")[2].strip()
            declared = ", ".join(map("{}: {}".format, names, arguments.values()))
            source = f"func.func @f({declared}) -> ({returned}) {{\n{source}\n}}"
        element = {"E": element_type(np.asarray(inputs[0]).dtype)} if inputs else {}
        text = string.Template(source).substitute(arguments | results | element)
        signature = re.search(r"func\.func (?:\w+ )?@f\((.*?)\)\s*->(.*?)(attr|\{)", text, re.S)
        assert signature, f"no function @f with results in:\n{text}"
        return _Function(
            text,
            "f",
            [a.partition(":")[2].strip() for a in signature[1].split(",") if a.strip()],
            [r.strip("() \n") for r in signature[2].split(",")],
        )

    def request(self, kind, wrt, attributes, only_derivatives=False):
        """A function that returns what the request `kind` (vjp or jvp) on this one does."""
        seeds = [r for r in self.results if _precision(r)]
        derivatives = [self.arguments[i] for i in wrt]
        if kind == "jvp":
            seeds, derivatives = derivatives, seeds
        arguments, results = self.arguments + seeds, self.results + derivatives
        skipped = len(self.results) if only_derivatives else 0
        name = f"{self.name}_{kind}"
        text = f"""{self.text}
func.func @{name}({", ".join(f"%x{i}: {t}" for i, t in enumerate(arguments))})
    -> ({", ".join(results[skipped:])}) {{
  %r:{len(results)} = "autodiff.{kind}"({", ".join(f"%x{i}" for i in range(len(arguments)))})
      {{callee = @{self.name}, wrt = array<i64: {", ".join(map(str, wrt))}>{attributes}}}
      : ({", ".join(arguments)}) -> ({", ".join(results)})
  return {", ".join(f"%r#{i}" for i in range(skipped, len(results)))}
      : {", ".join(results[skipped:])}
}}"""
        return _Function(text, name, arguments, results[skipped:])

    def tolerance(self):
        """That of the least precise type in the signature."""
        precisions = filter(None, map(_precision, self.arguments + self.results))
        return max((TOLERANCES[p] for p in precisions), default=0)


@dataclass
class _Case:
    place: str
    function: _Function
    inputs: list
    check: Callable


def _module(cases):
    """A module whose `@main` calls every case's function."""
    aliases, functions, calls, arguments, results = [], [], [], {}, {}
    for k, case in enumerate(cases):
        function = case.function
        text = re.sub(r"@(\w+)", rf"@\1_{k}", function.text)
        text = re.sub(r"func\.func @", "func.func private @", text)
        for alias in re.findall(r"^\s*(#\w+) =", text, re.M):
            text = re.sub(rf"{alias}\b", f"{alias}_{k}", text)
        aliases += re.findall(r"^\s*#\w+ =.*", text, re.M)
        functions.append(re.sub(r"^\s*#\w+ =.*", "", text, flags=re.M))
        operands = {f"%x{k}_{i}": t for i, t in enumerate(function.arguments)}
        calls.append(
            f"  %r{k}:{len(function.results)} = call @{function.name}_{k}({', '.join(operands)})"
            f" : ({', '.join(function.arguments)}) -> ({', '.join(function.results)})"
        )
        arguments |= operands
        results |= {f"%r{k}#{i}": t for i, t in enumerate(function.results)}
    declared, types = ", ".join(map(": ".join, arguments.items())), ", ".join(results.values())
    main = [f"func.func @main({declared}) -> ({types}) {{", *calls]
    return "\n".join([*aliases, *functions, *main, f"  return {', '.join(results)} : {types}", "}"])


class Batch:
    """Collects cases, runs them when its `with` block ends, and reports all that fail."""

    def __init__(self, flags=(), runner=run):
        self._turn = 0
        self._flags = flags
        self._runner = runner
        self._cases = []
        self._rng = np.random.default_rng(0)

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if error:
            return
        assert self._cases, "the batch is empty"
        starts = range(0, len(self._cases), CASES_PER_MODULE)
        failures = [f for i in starts for f in self._run(self._cases[i : i + CASES_PER_MODULE])]
        assert not failures, "\n\n".join([f"{len(failures)} failures", *failures[:20]])

    def expect(self, source, inputs, expected, *, rtol=None, atol=None, dynamic=True):
        """Requires the function to return `expected`, a list with one array for each result."""
        for function in self._variants(source, inputs, expected, dynamic):
            limit = function.tolerance() if rtol is None else rtol
            self._add(function, inputs, lambda r, t=limit: assert_all_close(r, expected, t, atol))

    def values(self, source, inputs, reference, **options):
        """Requires the function to return what `reference` does. Takes the options of `expect`."""
        self.expect(source, inputs, _as_list(reference(*map(widen, inputs))), **options)

    def gradients(
        self, source, inputs, reference, *, wrt=None, order=1, jvp=False, strong_zero=False,
        rtol=None, dynamic=True,
    ):  # fmt: skip
        """Checks values against `reference`, and derivatives against its finite differences.

        These are the vjp in `wrt` (default: every differentiable argument), with `order=2` also the
        vjp of that vjp, and with `jvp` also the jvp. Keep inputs of order 1, and 0.001 from a kink.
        """
        point = [widen(x) for x in inputs]
        expected = _as_list(reference(*point))
        functions = self._variants(source, inputs, expected, dynamic)
        if wrt is None:
            wrt = [i for i, t in enumerate(functions[0].arguments) if _precision(t)]
        active = [i for i, t in enumerate(functions[0].results) if _precision(t)]
        cotangents = [random_like(self._rng, expected[i]) for i in active]
        tangents = {i: random_like(self._rng, point[i]) for i in wrt}
        limit = functions[0].tolerance() if rtol is None else rtol
        attributes = ", strong_zero = true" if strong_zero else ""
        extended = [*point, *cotangents]
        seeds = list(range(len(point), len(extended)))

        def loss(*values):
            results = _as_list(reference(*values[: len(point)]))
            # Second differences would magnify the rounding of a sum in double precision.
            pairs = zip(seeds, active, strict=True)
            return sum(inner(np.clongdouble(values[s]), results[i]) for s, i in pairs)

        def slope(*values):
            return derivative(loss, values, tangents, STEPS[2])

        def with_values(check):
            def both(results):
                assert_all_close(results[: len(expected)], expected, limit)
                check(results[len(expected) :])

            return both

        first = with_values(self._against_differences(loss, extended, wrt, 1, limit))
        for function in functions:
            self._add(function.request("vjp", wrt, attributes), [*inputs, *cotangents], first)
        self._turn = 1 - self._turn
        if order == 2:
            second = self._against_differences(slope, extended, [*wrt, *seeds], 2, limit)
            for function in self._take_turn(functions):
                pullback = function.request("vjp", wrt, attributes, only_derivatives=True)
                nested = pullback.request("vjp", [*wrt, *seeds], attributes, only_derivatives=True)
                self._add(nested, [*inputs, *cotangents, *tangents.values()], second)
        if jvp:
            forward = with_values(self._against_differences(slope, extended, seeds, 2, limit))
            for function in self._take_turn(functions[::-1]):
                pushforward = function.request("jvp", wrt, attributes)
                self._add(pushforward, [*inputs, *tangents.values()], forward)

    def _take_turn(self, functions):
        return functions if ALL_SHAPES else [functions[self._turn % len(functions)]]

    def _against_differences(self, scalar, point, positions, order, rtol):
        """A check that its arrays are the gradients of `scalar` in `positions`."""
        rtol = max(rtol, DIFFERENCE_ERRORS[order])
        along = {i: directions(self._rng, point[i]) for i in positions}
        slopes = {
            i: np.array([derivative(scalar, point, {i: d}, STEPS[order]) for d in along[i]], float)
            for i in positions
        }
        assert all(np.isfinite(s).all() for s in slopes.values()), "the reference is not finite"

        def check(gradients):
            for i, gradient in zip(positions, gradients, strict=True):
                what = f"derivative {order} in argument {i}"
                assert gradient.shape == np.shape(point[i]), f"{what} has shape {gradient.shape}"
                got = np.array([inner(d, gradient) for d in along[i]])
                atol = rtol * np.abs(slopes[i]).max(initial=0) + DIFFERENCE_ERRORS[order] / 10
                assert_close(got, slopes[i], rtol, atol, what)

        return check

    @staticmethod
    def _variants(source, inputs, expected, dynamic):
        static, unknown = (_Function.instantiate(source, inputs, expected, d) for d in (0, dynamic))
        return [static] if static == unknown else [static, unknown]

    def _add(self, function, inputs, check):
        frames = (f for f in reversed(traceback.extract_stack()) if f.filename != __file__)
        place = " from ".join(f"{f.filename}:{f.lineno}" for f in frames)
        self._cases.append(_Case(place, function, list(inputs), check))

    def _run(self, cases):
        """Yields a report of each failure. A module that fails is halved to find the culprit."""

        def report(case, why):
            return f"{case.place}: @{case.function.name}: {why}\n{case.function.text}"

        try:
            inputs = [x for case in cases for x in case.inputs]
            outcome = self._runner(_module(cases), inputs, self._flags)
        except RunError as error:
            half = len(cases) // 2
            if not half:
                yield report(cases[0], error)
                return
            found = [*self._run(cases[:half]), *self._run(cases[half:])]
            yield from found or [report(cases[0], f"with {len(cases) - 1} others only: {error}")]
            return
        for configuration, results in outcome.items():
            remaining = iter(results)
            for case in cases:
                try:
                    case.check([next(remaining) for _ in case.function.results])
                except AssertionError as error:
                    yield report(case, f"{configuration}: {error}")
