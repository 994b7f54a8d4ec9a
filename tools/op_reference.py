#!/usr/bin/env python3
"""Prints docs/ops.md, the op reference, from the dialect's TableGen files."""

import argparse
import json
import subprocess
import textwrap
from pathlib import Path
from typing import Any

Record = dict[str, Any]

INCLUDE = Path(__file__).resolve().parent.parent / "include"

# The title of each TableGen file's section.
FAMILIES = {
    "GradientOps": "Requests and gradient control",
    "ElementwiseOps": "Elementwise",
    "ComplexOps": "Complex numbers",
    "ShapeOps": "Shapes and indexing",
    "ReductionOps": "Reductions and scans",
    "LinearAlgebraOps": "Linear algebra",
    "SparseOps": "Sparse tensors",
    "SparsityOps": "Patterns of sparse Jacobians",
    "RandomOps": "Random numbers",
    "SpecialOps": "Special functions",
    "StatisticsOps": "Statistics",
    "FactorizationOps": "Factorizations and solves",
    "FourierOps": "Fourier transforms",
    "SequenceOps": "Sequences",
    "SpectralOps": "Eigenvalues, SVD and QR",
    "WindowOps": "Convolutions and pooling",
    "NetworkOps": "Networks and processes",
}

# By enumerator of `Elements`, and of `ArgumentKind`.
ELEMENTS = {
    "Any": "any",
    "Bool": "`i1`",
    "Part": "`f32`, `f64`",
    "Float": "float",
    "Complex": "complex",
    "Inexact": "float, complex",
    "Real": "integer, float",
    "Number": "integer, float, complex",
    "Ordered": "`i1`, integer, float",
}
VALUES = {
    "Flag": "",
    "Float": " = FLOAT",
    "Integer": " = INT",
    "Integers": " = [INT, ...]",
    "String": " = STRING",
    "Norm": " = NORM",
    "Symbol": " = @NAME",
    "Switch": " = BOOL",
    "Table": " = dense<...>",
}

INTRODUCTION = """\
<!-- Written by tools/op_reference.py from include/autodiff/IR. Edit those. -->

# Op reference

[The dialect](dialect.md) explains the syntax, broadcasting and the conventions of the gradient.

- Every name has the prefix `autodiff.`. Attributes in braces are optional, and show their default.
- *Integer* is `i8` to `i64`, *float* is `f16`, `bf16`, `f32` and `f64`, and *complex* is
  `complex<f32>` and `complex<f64>`.
- A reduction runs over `axes`, or over every axis if that is absent. `keep_dims` leaves an extent
  of 1 in the place of each.
- In a gradient, `out` is the result and `dout` its cotangent. Formulas are for real numbers; for
  complex ones, the factor of `dout` is conjugated."""


def read_family(llvm: Path, family: str) -> dict[str, Record]:
    source = INCLUDE / "autodiff" / "IR" / f"{family}.td"
    command: list[str | Path] = [llvm / "bin" / "llvm-tblgen", "--dump-json", source, "-I", INCLUDE]
    dump = subprocess.run([*command, "-I", llvm / "include"], check=True, stdout=subprocess.PIPE)
    records: dict[str, Record] = json.loads(dump.stdout)
    return records


def signature(op: Record, records: dict[str, Record]) -> str:
    """The op as it is written, without its types."""
    arguments, operands, attributes = op["arguments"]["args"], [], ""
    if "Autodiff_CalleeOp" in op["!superclasses"]:
        arguments, operands = arguments[2:], ["@callee(%inputs, ...)"]
    for constraint, name in arguments:
        argument = records[constraint["def"]]
        kind = argument["argumentKind"]
        if kind not in VALUES:
            forms = {"Operands": f"%{name}, ...", "OptionalOperand": f"{{%{name}}}"}
            operands.append(forms.get(kind, f"%{name}"))
        elif argument["required"]:
            attributes += f", {name}{VALUES[kind]}"
        elif kind != "Flag" and argument["defaultValue"]:
            attributes += f" {{, {name} = {argument['defaultValue'].split('::')[-1].lower()}}}"
        else:
            attributes += f" {{, {name}{VALUES[kind]}}}"
    chosen = " : ... to TYPE" if op.get("takesElementType") else ""
    chosen += " : ... -> TYPE" if op.get("takesResultType") else ""
    return f"{op['opName']} {', '.join(operands)}{attributes}{chosen}"


def meaning(op: Record) -> str:
    details = op.get("details", op["description"])
    return " ".join(f"{op['summary']}. {details}".split())


def table(ops: list[Record], records: dict[str, Record]) -> str:
    rows = ["| Op | Elements | Result | Gradient |", "|---|---|---|---|"]
    for op in ops:
        cells = [f"`{signature(op, records)}`", ELEMENTS[op["elementTypes"]], meaning(op)]
        rows.append(f"| {' | '.join(cells)} | {op['gradient']} |")
    return "\n".join(rows)


def entry(op: Record, records: dict[str, Record]) -> str:
    paragraphs = [f"### `{op['opName']}`", f"    {signature(op, records)}"]
    paragraphs.append(textwrap.fill(meaning(op), 100, break_on_hyphens=False))
    facts = []
    if op.get("elementTypes"):
        facts.append(f"- Elements: {ELEMENTS[op['elementTypes']]}.")
    if "gradient" in op:
        facts.append(" ".join(["- Gradient:", *op["gradient"].split()]))
    return "\n\n".join([*paragraphs, "\n".join(facts)]).rstrip()


def section(llvm: Path, family: str) -> list[str]:
    """A table for a family of elementwise ops, and otherwise an entry for each op."""
    records = read_family(llvm, family)
    ops = [r for name, r in records.items() if name[0] != "!" and "Op" in r["!superclasses"]]
    ops.sort(key=lambda op: int(op["!locs"][0].rpartition(":")[2]))
    if all("BroadcastingElementwise" in (trait["def"] for trait in op["traits"]) for op in ops):
        return [f"## {FAMILIES[family]}", table(ops, records)]
    return [f"## {FAMILIES[family]}", *(entry(op, records) for op in ops)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llvm", type=Path, default="/usr/lib/llvm-22", help="LLVM's prefix")
    llvm = parser.parse_args().llvm
    families = {path.stem for path in INCLUDE.glob("autodiff/IR/*Ops.td")}
    if untitled := families - FAMILIES.keys():
        parser.exit(1, f"error: FAMILIES has no title for {', '.join(sorted(untitled))}\n")
    print("\n\n".join([INTRODUCTION, *(p for family in FAMILIES for p in section(llvm, family))]))


if __name__ == "__main__":
    main()
