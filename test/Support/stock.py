"""Runs a module with LLVM's own mlir-opt and mlir-runner: after our export, or by the sparsifier."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
from harness import RunError

DOCS = (Path(__file__).parents[2] / "docs" / "backends.md").read_text()
# The commands are those that the docs give.
LOWER, SPARSIFY = (
    ["sh", "-c", re.search(rf"^# {name}.sh\n(.*?)```", DOCS, re.S | re.M)[1]] for name in ("lower", "sparsify")
)
SPARSIFIER = ["mlir-opt", "--sparsifier=enable-runtime-library=false"]

DTYPES = {
    "i1": "bool", "i8": "int8", "i16": "int16", "i32": "int32", "i64": "int64", "index": "int64",
    "f16": "float16", "f32": "float32", "f64": "float64",
    "complex<f32>": "complex64", "complex<f64>": "complex128",
}  # fmt: skip


class ToolError(RunError):
    """A tool failed. A test that expects this checks which tool it was, and what it said."""

    def __init__(self, tool, process):
        self.tool, self.status = tool, process.returncode
        self.stdout, self.stderr = process.stdout, process.stderr
        super().__init__(f"{tool}: exit status {self.status}\n{(self.stderr + self.stdout)[:3000]}")


def _split(mlir_type):
    """The rank, or None for a scalar, and the element type."""
    found = re.fullmatch(r"tensor<((?:[\d?]+x)*)(.*)>", mlir_type)
    return (found[1].count("x"), found[2]) if found else (None, mlir_type)


def _constant(name, value, mlir_type):
    rank, element = _split(mlir_type)
    array = np.asarray(value).astype(DTYPES[element])
    known = f"tensor<{''.join(f'{n}x' for n in array.shape)}{element}>"
    data = json.dumps(array.tolist()) if element == "i1" else f'"0x{array.tobytes().hex()}"'
    yield f"{name}.known = arith.constant dense<{data if array.size else ''}> : {known}"
    if rank is None:
        yield f"{name} = tensor.extract {name}.known[] : {known}"
    else:
        yield f"{name} = tensor.cast {name}.known : {known} to {mlir_type}"


def _print_scalar(name, element):
    """Prints integers. A float is the bits of a double."""
    if element.startswith("complex"):
        for part in ("re", "im"):
            yield f"{name}.{part} = complex.{part} {name} : {element}"
            yield from _print_scalar(f"{name}.{part}", element[8:-1])
    elif element == "i64":
        yield f"func.call @printI64({name}) : (i64) -> ()"
        yield "func.call @printNewline() : () -> ()"
    else:
        casts = {"index": "index_cast", "f64": "bitcast", "i1": "extui", "i": "extsi", "f": "extf"}
        cast = casts.get(element) or casts[element[0]]
        wide = "f64" if cast == "extf" else "i64"
        yield f"{name}.wide = arith.{cast} {name} : {element} to {wide}"
        yield from _print_scalar(f"{name}.wide", wide)


def _print(name, mlir_type):
    """Prints the extents, and then the elements."""
    rank, element = _split(mlir_type)
    if rank is None:
        yield from _print_scalar(name, element)
        return
    for axis in range(rank):
        yield f"{name}.axis{axis} = arith.constant {axis} : index"
        yield f"{name}.n{axis} = tensor.dim {name}, {name}.axis{axis} : {mlir_type}"
        yield from _print_scalar(f"{name}.n{axis}", "index")
    for axis in range(rank):
        yield f"scf.for %i{axis} = %zero to {name}.n{axis} step %one {{"
    indices = ", ".join(f"%i{axis}" for axis in range(rank))
    yield f"{name}.element = tensor.extract {name}[{indices}] : {mlir_type}"
    yield from _print_scalar(f"{name}.element", element)
    yield "}" * rank


def _read(numbers, mlir_type):
    rank, element = _split(mlir_type)
    shape = [next(numbers) for _ in range(rank or 0)]
    dtype = np.dtype(DTYPES[element])
    count = int(np.prod(shape)) * (2 if dtype.kind == "c" else 1)
    flat = np.array([next(numbers) for _ in range(count)], np.int64)
    wide = {"f": np.float64, "c": np.complex128}.get(dtype.kind, np.int64)
    return flat.view(wide).astype(dtype).reshape(shape)


def _pipe(command, text):
    # A failed `cf.assert` prints its message and aborts, which would lose it in a buffer.
    unbuffered = ["stdbuf", "-oL"] if command[0] == "mlir-runner" else []
    process = subprocess.run([*unbuffered, *command], input=text, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise ToolError(command[0], process)
    return process.stdout


def run(source, inputs, flags=(), options="", libraries=()):
    """Like `harness.run`, for `@main`. `options` are those of the export."""
    export = ["autodiff-opt", f"--convert-autodiff-to-linalg={options}", *flags]
    if "sparse_tensor" not in source or "sparse-arrays" in options:
        return _run(source, inputs, [export, LOWER], libraries)
    return {
        "sparsify.sh": _run(source, inputs, [export, SPARSIFY, LOWER])["stock"],
        "--sparsifier": _run(source, inputs, [export, SPARSIFIER])["stock"],
    }


def sparsify(source, inputs):
    """The results of `@main`, which has only upstream's ops, under upstream's sparsifier."""
    return _run(source, inputs, [SPARSIFIER])["stock"]


def _run(source, inputs, commands, libraries=()):
    signature = re.search(r"func\.func @main\((.*?)\)\s*->(.*?)\{", source, re.S)
    arguments = [a.partition(":")[2].strip() for a in signature[1].split(",") if a.strip()]
    results = [r.strip("() \n") for r in signature[2].split(",")]
    lines = [
        "func.func private @printI64(i64)",
        "func.func private @printNewline()",
        "func.func @driver() {",
        "%zero = arith.constant 0 : index",
        "%one = arith.constant 1 : index",
    ]
    for i, (value, mlir_type) in enumerate(zip(inputs, arguments, strict=True)):
        lines += _constant(f"%x{i}", value, mlir_type)
    lines.append(
        f"{', '.join(f'%r{i}' for i in range(len(results)))} = func.call @main"
        f"({', '.join(f'%x{i}' for i in range(len(arguments)))})"
        f" : ({', '.join(arguments)}) -> ({', '.join(results)})"
    )
    for i, mlir_type in enumerate(results):
        lines += _print(f"%r{i}", mlir_type)

    text = "\n".join([source, *lines, "return", "}"])
    for command in commands:
        text = _pipe(command, text)
    utilities = Path(shutil.which("mlir-runner")).resolve().parents[1] / "lib"
    runner = ["mlir-runner", "-e", "driver", "--entry-point-result=void", "-O0"]
    shared = ",".join([f"{utilities}/libmlir_c_runner_utils.so", *libraries])
    printed = _pipe([*runner, f"--shared-libs={shared}"], text)
    numbers = map(int, printed.split())
    return {"stock": [_read(numbers, mlir_type) for mlir_type in results]}
