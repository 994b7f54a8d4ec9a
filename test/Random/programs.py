# RUN: %python %s
"""Checks random programs: -O0 and tuned code against NumPy and each other, and thread counts.

For a longer run, with build/bin on PATH and test/Support on PYTHONPATH:

    python3 test/Random/programs.py --first 1000 --count 500 --keep failures

A failing program is shrunk and printed. `--keep` saves it with its inputs.
"""

import argparse
import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from harness import assert_close, invoke
from random_programs import Generator, emit, evaluate, walk

RUNS = {"-O0": ["-O0"], "tuned": ["--threads=1"], "threaded": ["--threads=3"]}
STEP = 1e-30
# Errors may be this many times those that rounding each op's result once would cause.
SLACK = 100


@dataclass
class Program:
    seed: int
    dtype: np.dtype
    results: list
    # None, "vjp", or "grad" for one scalar result.
    request: str | None
    # Nodes that shrinking has made inputs.
    cut: tuple = ()

    @staticmethod
    def generate(seed):
        generator = Generator(seed)
        results = generator.generate()
        request = generator.pick([None, "vjp", "grad"])
        results = [generator.total(results)] if request == "grad" else results
        return Program(seed, generator.dtype, results, request)

    def inputs(self):
        ops = walk(self.results, self.cut)
        return list({x: None for op in ops for x in op.operands if x in self.cut or not x.operands})

    def wrt(self):
        return [i for i, x in enumerate(self.inputs()) if x.value.dtype.kind == "f"]

    def cotangents(self):
        if self.request != "vjp":
            return []
        rng = np.random.default_rng(self.seed)
        return [np.asarray(rng.normal(size=r.shape), self.dtype) for r in self.results]

    def arguments(self):
        values = [x.value for x in self.inputs()]
        return [v.astype(self.dtype) if v.dtype.kind == "f" else v for v in values]

    def text(self):
        def function(name, arguments, body, returned):
            declared = ", ".join(f"%a{i}: {t}" for i, t in enumerate(arguments))
            types = ", ".join(t for _, t in returned)
            body = [*body, f"return {', '.join(value for value, _ in returned)} : {types}"]
            return "\n  ".join([f"func.func @{name}({declared}) -> ({types}) {{", *body]) + "\n}\n"

        names = {x: f"%a{i}" for i, x in enumerate(self.inputs())}
        arguments, results = [x.type for x in names], [r.type for r in self.results]
        body = emit(self.results, names)
        text = function("f", arguments, body, [(names[r], r.type) for r in self.results])
        if not self.request:
            return text
        outputs = results + [arguments[i] for i in self.wrt()]
        arguments += results if self.request == "vjp" else []
        operands = ", ".join(f"%a{i}" for i in range(len(arguments)))
        body = [
            f"%r:{len(outputs)} = autodiff.{self.request} @f({operands}), wrt = {self.wrt()}",
            f"    : ({', '.join(arguments)}) -> ({', '.join(outputs)})",
        ]
        return text + function(
            "main", arguments, body, [(f"%r#{i}", t) for i, t in enumerate(outputs)]
        )

    def smaller(self):
        """Yields programs that lack one part of this one."""
        if self.request:
            yield replace(self, request=None)
        request = self.request and "vjp"
        ops = [node for node in walk(self.results, self.cut) if node.operands]
        for op in ops:
            if [op] != self.results:
                yield replace(self, results=[op], request=request)
        for op in reversed(ops):
            if op not in self.results:
                yield replace(self, cut=(*self.cut, op))
            elif len(self.results) > 1:
                yield replace(self, results=[r for r in self.results if r is not op])


class Reference:
    """What NumPy makes of a program, and how far rounding may move that."""

    def __init__(self, program):
        self.program = program
        self.rng = np.random.default_rng(program.seed)
        self.epsilon = float(np.finfo(program.dtype).eps)
        self.point = dict(zip(program.inputs(), program.arguments(), strict=True))
        self.point |= {x: v.astype(complex) for x, v in self.point.items() if v.dtype.kind == "f"}

    def round(self, value):
        # Equal values must stay equal, or ties would break.
        def part(x, phase):
            return x * (1 + self.epsilon * np.sin(1e6 * np.frexp(x)[0] + phase))

        return part(value.real, self.rng.random()) + 1j * part(value.imag, 6 * self.rng.random())

    def evaluate(self, point):
        """The results, and the errors that rounding leaves in them."""
        exact = evaluate(self.program.results, point, lambda value: value + 0j)
        rounded = evaluate(self.program.results, point, self.round)
        return exact, [a - b for a, b in zip(exact, rounded, strict=True)]

    def check_values(self, runs):
        for i, (value, error) in enumerate(zip(*self.evaluate(self.point), strict=True)):
            floor = self.epsilon * np.abs(value).max(initial=1)
            atol = SLACK * (np.abs(error.real).max(initial=0) + floor)
            for name, results in runs.items():
                assert_close(results[i], value.real, 0, atol, f"{name}: result {i}")

    def check_gradient(self, x, gradients, what):
        weights = self.program.cotangents() or [1]
        direction = self.rng.normal(size=x.shape)
        values, errors = self.evaluate(self.point | {x: self.point[x] + 1j * STEP * direction})

        def terms(arrays):
            return np.concatenate(
                [np.ravel(w * a.imag) for w, a in zip(weights, arrays, strict=True)]
            )

        plain = gradients["-O0"]
        assert plain.shape == x.shape, f"-O0: {what} has shape {plain.shape}"
        # That of one element. Errors add up as the square root of their number.
        root = max(plain.size, 1) ** 0.5
        noise = np.linalg.norm(terms(errors)) / STEP / root
        noise += self.epsilon * (
            np.abs(plain).max(initial=1) + np.linalg.norm(terms(values)) / STEP / root
        )
        slope = np.sum(plain * direction), terms(values).sum() / STEP
        assert_close(*slope, 0, SLACK * noise * root, f"-O0: the slope of {what}")
        assert_close(gradients["tuned"], plain, 0, SLACK * noise, f"tuned against -O0: {what}")


def find_fault(program, flags):
    """Returns what is wrong with the compiled program, if anything is."""
    runs = {}
    inputs = program.arguments() + program.cotangents()
    for name, configuration in RUNS.items():
        process, runs[name] = invoke(program.text(), inputs, configuration + flags)
        if process.returncode != 0:
            return f"{name}: {process.stderr[:1500]}"
    for i, (one, many) in enumerate(zip(runs["tuned"], runs.pop("threaded"), strict=True)):
        if one.tobytes() != many.tobytes():
            return f"result {i} depends on the number of threads"
    reference = Reference(program)
    try:
        reference.check_values(runs)
        for i, position in enumerate(
            program.wrt() if program.request else [], len(program.results)
        ):
            gradients = {name: results[i] for name, results in runs.items()}
            what = f"the gradient in argument {position}"
            reference.check_gradient(program.inputs()[position], gradients, what)
    except AssertionError as error:
        return str(error)
    return None


def shrink(program, fault, flags):
    for candidate in program.smaller():
        if found := find_fault(candidate, flags):
            return shrink(candidate, found, flags)
    return program, fault


def keep(program, folder):
    folder.mkdir(parents=True, exist_ok=True)
    inputs = program.arguments() + program.cotangents()
    for i, value in enumerate(inputs):
        np.save(folder / f"in{i}.npy", value)
    flags = " ".join(f"--input=in{i}.npy" for i in range(len(inputs)))
    (folder / "test.mlir").write_text(f"// autodiff-run test.mlir {flags}\n{program.text()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=60, help="the number of programs")
    parser.add_argument("--most-faults", type=int, default=3, help="stop after so many")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for autodiff-run")
    parser.add_argument("--keep", type=Path, help="a folder for failing programs")
    options = parser.parse_args()

    passed = failed = 0
    for seed in range(options.first, options.first + options.count):
        program = Program.generate(seed)
        if not (fault := find_fault(program, options.flags)):
            passed += 1
            continue
        program, fault = shrink(program, fault, options.flags)
        shapes = [list(x.shape) or x.value.item() for x in program.inputs()]
        print(f"seed {seed}: {fault}\ninputs: {shapes}\n{program.text()}", flush=True)
        if options.keep:
            keep(program, options.keep / str(seed))
        failed += 1
        if failed == options.most_faults:
            break
    print(f"{passed} programs are right, and {failed} are not")
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())
