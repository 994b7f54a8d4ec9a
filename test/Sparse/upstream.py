# RUN: %python %s
"""Users' own sparse IR, against NumPy on dense arrays."""

import numpy as np
from batch import Batch
from commands import start
from formats import COO, CSC, CSR, DCSR, make, scatter

rng = np.random.default_rng(4)
PLACES, OTHERS, SHAPE = [[0, 1], [0, 2], [2, 0], [2, 2]], [[0, 1], [1, 1], [2, 0]], (3, 3)
DENSE = "tensor<3x3xf64>"
MASK, OTHER_MASK = (scatter(np.ones(len(p)), p, SHAPE) for p in (PLACES, OTHERS))
ADD_PRODUCT = "%p = arith.mulf %x, %y : f64\n %v = arith.addf %o, %p : f64"
SAMPLED = """%u = sparse_tensor.unary %o : f64 to f64 present = {
      ^bb0(%unused: f64):
        %p = arith.mulf %x, %y : f64
        sparse_tensor.yield %p : f64
      } absent = {}
    %zero = arith.constant 0.0 : f64
    %v = sparse_tensor.reduce %o, %u, %zero : f64 {
      ^bb0(%left: f64, %right: f64):
        %sum = arith.addf %left, %right : f64
        sparse_tensor.yield %sum : f64
    }"""
OVERLAP = """%v = sparse_tensor.binary %x, %y : f64, f64 to f64 overlap = {
      ^bb0(%left: f64, %right: f64):
        %q = arith.divf %left, %right : f64
        sparse_tensor.yield %q : f64
      } left = identity right = {}"""


def generic(maps, inputs, output, body):
    """`maps` is an einsum's. Operands are `%m` and `%n`, which are sparse, `%c`, and `%empty`."""
    loops = sorted(set(maps) - set(",->"))
    operands = maps.replace("->", ",").split(",")
    written = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(m)})>" for m in operands)
    kinds = ", ".join('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    types = [DENSE if name == "%c" else "SPARSE" for name in [*inputs, output]]
    return f"""%empty = tensor.empty() : SPARSE
      %g = linalg.generic {{indexing_maps = [{written}], iterator_types = [{kinds}]}}
          ins({", ".join(inputs)} : {", ".join(types[:-1])}) outs({output} : {types[-1]}) {{
      ^bb0(%x: f64, %y: f64, %o: f64):
        {body}
        linalg.yield %v : f64
      }} -> {types[-1]}
      %r = sparse_tensor.convert %g : {types[-1]} to {DENSE}"""


def check(form, body, reference):
    first, sparse = make("m", "a", PLACES, SHAPE, form)
    source = first + make("n", "b", OTHERS, SHAPE, form)[0] + body.replace("SPARSE", sparse)
    inputs = [rng.uniform(0.5, 2, shape) for shape in (4, 3, SHAPE)]
    batch.gradients(
        f"{source}\nreturn %r : {DENSE}",
        inputs,
        lambda a, b, c: reference(scatter(a, PLACES, SHAPE), scatter(b, OTHERS, SHAPE), c),
        order=2,
        dynamic=False,
    )


def assemble(form, arrays, order):
    lines = [
        f"%l{i} = arith.constant dense<{array}> : tensor<{'x'.join(map(str, np.shape(array)))}xindex>"
        for i, array in enumerate(arrays)
    ]
    names, types = zip(*((line.split()[0], line.split()[-1]) for line in lines), strict=True)
    sparse = f"tensor<3x3xf64, {form}>"
    source = "\n".join(lines) + f"""
      %m = sparse_tensor.assemble ({", ".join(names)}), %a : ({", ".join(types)}), $T0 to {sparse}
      %r = sparse_tensor.convert %m : {sparse} to {DENSE}
      return %r : {DENSE}"""
    values = rng.uniform(0.5, 2, 4)
    batch.gradients(source, [values], lambda v: scatter(v[order], PLACES, SHAPE), dynamic=False)


with Batch() as batch:
    assemble(CSR, [[0, 2, 2, 4], [1, 2, 0, 2]], [0, 1, 2, 3])
    assemble(CSC, [[0, 1, 2, 4], [2, 0, 0, 2]], [1, 2, 0, 3])
    assemble(DCSR, [[0, 2], [0, 2], [0, 2, 4], [1, 2, 0, 2]], [0, 1, 2, 3])
    assemble(COO.replace("(soa)", ""), [[0, 4], PLACES], [0, 1, 2, 3])
    for form in CSR, CSC, DCSR:
        check(form, generic("ik,kj->ij", ["%m", "%c"], "%c", ADD_PRODUCT), lambda a, _, c: c + a @ c)
        check(form, generic("ik,kj->ij", ["%c", "%m"], "%c", ADD_PRODUCT), lambda a, _, c: c + c @ a)
        check(form, generic("ik,kj->ij", ["%m", "%n"], "%empty", ADD_PRODUCT), lambda a, b, _: a @ b)
    sine = "%s = math.sin %x : f64\n" + ADD_PRODUCT.replace("%x,", "%s,")
    check(CSR, generic("ik,kj->ij", ["%m", "%c"], "%c", sine), lambda a, _, c: c + np.sin(a) @ c)
    check(CSR, generic("ik,kj->ij", ["%c", "%c"], "%m", SAMPLED), lambda a, _, c: a + MASK * (c @ c))
    for name, reference in {"mulf": np.multiply, "subf": np.subtract}.items():
        body = f"%v = arith.{name} %x, %y : f64"
        check(COO, generic("ij,ji->ij", ["%m", "%n"], "%empty", body), lambda a, b, _, f=reference: f(a, b.T))
        check(CSR, generic("ij,ij->ij", ["%m", "%c"], "%c", body), lambda a, _, c, f=reference: f(a, c))
    check(CSR, generic("ij,ij->ij", ["%m", "%n"], "%empty", OVERLAP), lambda a, b, _: a / (b + 1 - OTHER_MASK))
    converted = f"""%s = arith.addf %m, %n : SPARSE
      %t = sparse_tensor.convert %s : SPARSE to tensor<3x3xf64, {CSC}>
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %e = tensor.extract %t[%c0, %c1] : tensor<3x3xf64, {CSC}>
      %r = tensor.splat %e : {DENSE}"""
    check(CSR, converted, lambda a, b, _: np.full(SHAPE, (a + b)[0, 1]))

# What cannot stay sparse says so.
exponential = "%s = math.exp %x : f64\n" + ADD_PRODUCT.replace("%x,", "%s,")
body = generic("ik,kj->ij", ["%m", "%c"], "%c", exponential)
source = f"func.func @f(%m: SPARSE, %c: {DENSE}) -> {DENSE} {{\n{body}\nreturn %r : {DENSE}\n}}"
source = source.replace("SPARSE", f"tensor<3x3xf64, {CSR}>")
assert "so they are made dense" in start("autodiff-opt", "--autodiff-decompose", input=source).stderr
