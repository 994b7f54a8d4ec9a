# RUN: %python %s
"""Takes each op of the reference through the parser, the printer and the verifier."""

import re

from op_examples import (
    ENDINGS,
    KINDS,
    REFERENCE,
    VALUES,
    optimize,
    read_reference,
    write_function,
    write_op,
)

NEVER = ["ui8", "i128", "f80", "index", "complex<f16>"]
SPARSE = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"


def check_syntax(allowed, examples):
    elements = {name: (allowed[name] or ["f32"])[-1] for name in examples}
    source = "".join(write_function(text, elements[name]) for name, (text, _) in examples.items())
    printed, generic = optimize(source), optimize(source, "--mlir-print-op-generic")
    unaliased = optimize(source, "--mlir-print-local-scope")
    assert optimize(printed) == printed and optimize(generic) == printed
    for name, (text, shape) in examples.items():
        written = write_op(text, elements[name])
        for position, value in enumerate(VALUES):
            written = re.sub(rf"%{value}\b", f"%arg{position}", written)
        assert written in unaliased, written
        inferred = re.search(rf'"autodiff\.{name}"\(.* -> (?!\(d0)\(?(?:!autodiff.seq<)?(?:tensor<)?((?:[\d?]+x)*)', generic)[1]
        assert inferred == shape, f"{name} gives tensor<{inferred}...>"


def waits_for_ranks(name):
    """Whether the op's result type is known, or written, without its operands' ranks."""
    is_elementwise = f"| `{name} " in REFERENCE or name.endswith("_gradient")
    return (is_elementwise and name != "select") or "->" in ENDINGS.get(name, "")


def refusal(function, why):
    return function.replace("\n", f"\n  // expected-error @below {{{{{why}}}}}\n", 1)


def check_types(allowed, examples):
    """Each op takes the element types that the reference lists, and lowers with them."""
    accepted, refused = [], []
    for name, (text, _) in examples.items():
        if not allowed[name] or name == "shape_of":
            continue
        for k, element in enumerate(KINDS["any"] + NEVER):
            function = write_function(text, element)
            if element in allowed[name]:
                accepted.append(re.sub(r"@\w+", rf"\g<0>_{k}", function))
            else:
                refused.append(refusal(function, f"does not take elements of type '{element}'"))
        if "%csr" in text or "%system" in text:
            dense = write_function(text, "f32", VALUES | {"csr": VALUES["x"], "system": "tensor<2x2xE>"})
            refused.append(refusal(dense, "expects a sparse tensor"))
        if not re.search(r"%(x|row|column|vector|matrix)\b", text) or name == "expect_shape":
            continue
        for tensor, why in [
            ("tensor<*xE>", "needs to know the rank"),
            (f"tensor<2x3xE, {SPARSE}>", "takes dense tensors"),
            ("memref<2x3xE>", "expects a tensor"),
            ("vector<2x3xf32>", "expects a tensor"),
        ]:
            if "*" in tensor and waits_for_ranks(name):
                continue
            values = VALUES | dict.fromkeys(["x", "row", "column", "vector", "matrix"], tensor)
            refused.append(refusal(write_function(text, allowed[name][0], values), why))
    assert "= autodiff." not in optimize("".join(accepted), "--autodiff-reverse=expand-spectral-maps", "--autodiff-decompose", "--convert-autodiff-to-kernel")
    optimize("// -----\n".join(refused), "--split-input-file", "--verify-diagnostics=only-expected")


check_syntax(*read_reference())
check_types(*read_reference())
