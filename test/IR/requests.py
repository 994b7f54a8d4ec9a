# RUN: %python %s
"""The syntax and the diagnostics of vmap, jacobian, hessian, implicit and custom_result."""

from commands import start
from op_examples import optimize

PRELUDE = """!v = tensor<3xf32>
!m = tensor<3x3xf32>
!csr = tensor<3x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
!csc = tensor<3x3xf32, #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>>
func.func private @f(!v, f32) -> !v
func.func private @loss(!v, f32) -> f32
func.func private @norm(!csr) -> f32
func.func private @count(!v) -> index
func.func private @solver(!v, f32, !v, i1) -> !v
func.func private @saved(f32) -> f32 attributes {autodiff.bprop = @back, autodiff.fprop = @save}
func.func private @save(f32) -> (f32, !v)
func.func @main(%v: !v, %s: f32, %m: !m, %a: !csr, %w: tensor<5xf32>) {
"""
VALID = [
    "vmap @f(%m, %s), over = [0] : (!m, f32) -> !m",
    "vmap @loss(%v, %w), over = [1] : (!v, tensor<5xf32>) -> tensor<?xf32>",
    'jacobian @f(%v, %s), wrt = [1, 0], strong_zero, mode = "reverse", chunk = 2 : (!v, f32) -> (!v, !v, !csr)',
    "hessian @loss(%v, %s), wrt = [0], chunk = 8 : (!v, f32) -> (f32, !v, !m)",
    "hessian @loss(%v, %s), wrt = [1] : (!v, f32) -> (f32, f32, f32)",
    "implicit @f(%v, %s), solver = @solver, tolerance = 1.000000e-03, max_iterations = 9 : (!v, f32) -> !v",
    "custom_result @saved(%s, %s, %v) : (f32, f32, !v) -> f32",
]
INVALID = {
    "vmap @f(%v, %s), over = [] : (!v, f32) -> !m": "at least one position",
    "vmap @f(%m, %s), over = [2] : (!m, f32) -> !m": "over position 2 is out of range",
    "vmap @f(%m, %s), over = [0, 0] : (!m, f32) -> !m": "names argument 0 twice",
    "vmap @f(%v, %s), over = [0] : (!v, f32) -> !m": "its type should be",
    "vmap @f(%m, %w), over = [0, 1] : (!m, tensor<5xf32>) -> !m": "its type should be",
    "vmap @norm(%a), over = [0] : (!csr) -> !v": "such as the values of a sparse tensor",
    "jacobian @f(%v, %s), wrt = [0] : (!v, f32) -> (!v, !v)": "its type should be",
    "jacobian @f(%v, %s), wrt = [1] : (!v, f32) -> (!v, !csr)": "tensor<3x1xf32, #sparse",
    "jacobian @f(%v, %s), wrt = [0] : (!v, f32) -> (!v, !csc)": "only as a CSR matrix",
    'jacobian @f(%v, %s), wrt = [0], mode = "back" : (!v, f32) -> (!v, !m)': 'has no mode "back"',
    "jacobian @f(%v, %s), wrt = [0], chunk = 0 : (!v, f32) -> (!v, !m)": "positive 'chunk'",
    "jacobian @count(%v), wrt = [0] : (!v) -> (index, !v)": "as the first result",
    "jacobian @norm(%a), wrt = [0] : (!csr) -> (f32, !m)": "as argument 0",
    "hessian @loss(%v, %s), wrt = [0, 1] : (!v, f32) -> (f32, !v, !m)": "one position in 'wrt'",
    "hessian @f(%v, %s), wrt = [0] : (!v, f32) -> (!v, !v, !m)": "only a real scalar",
    "implicit @loss(%v, %s) : (!v, f32) -> !v": "and returns one like it",
    "implicit @f(%v) : (!v) -> !v": "its type should be",
    "implicit @f(%v, %s), solver = @f : (!v, f32) -> !v": "needs its solver @f to be a function of type",
    "implicit @f(%v, %s), tolerance = 2.0 : (!v, f32) -> !v": "between 0 and 1",
    "implicit @f(%v, %s), max_iterations = -1 : (!v, f32) -> !v": "positive 'max_iterations'",
    "implicit @absent(%v) : (!v) -> !v": "which is not a function",
    "custom_result @f(%v, %s, %v) : (!v, f32, !v) -> !v": "needs a callee with 'autodiff.fprop'",
    "custom_result @saved(%s, %s) : (f32, f32) -> f32": "its type should be",
}


def write(*ops):
    return PRELUDE + "".join(f"  autodiff.{op}\n" for op in ops) + "  return\n}\n"


printed = optimize(write(*VALID))
assert optimize(printed) == optimize(optimize(printed, "--mlir-print-op-generic")) == printed
for op in VALID:
    assert op.partition(")")[2].partition(" : ")[0] + " : " in printed, op
for op, error in INVALID.items():
    process = start("autodiff-opt", input=write(op))
    assert process.returncode == 1 and error in process.stderr.splitlines()[0], f"{op}: {process.stderr}"
