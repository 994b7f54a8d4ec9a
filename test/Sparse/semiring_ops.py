# RUN: %python %s
"""Upstream's semiring ops where random kernels do not go: ties, infinities, inits, errors and cost."""

import json

import numpy as np
from batch import Batch
from commands import start
from formats import CSC, CSR, DCSR, encoding, make, scatter
from harness import expect_error, invoke
from scipy import sparse

PLACES, SHAPE = [[0, 0], [0, 1], [0, 2], [2, 0], [2, 2]], (3, 3)
ROWS = encoding("i : compressed, j : dense")
VECTOR = encoding("i : compressed", "i")
DENSE, COLUMN = "tensor<3x3xf64>", "tensor<3xf64>"
MATRIX, MADE = f"tensor<3x3xf64, {CSR}>", make("m", "a", PLACES, SHAPE, CSR)[0]
MASK = scatter(np.ones(5), PLACES, SHAPE)
IDENTITIES = {"addf": "0.0", "mulf": "1.0", "maximumf": "0xFFF0000000000000", "minimumf": "0x7FF0000000000000"}
IDENTITIES["maxnumf"] = IDENTITIES["maximumf"]
INF = np.inf


def generic(result, maps, inputs, output, body):
    """`maps` is an einsum's, and the operands are `%name : type`. The body makes `%v` of `%x`, `%y` and `%o`."""
    loops = sorted(set(maps) - set(",->"))
    operands = maps.replace("->", ",").split(",")
    written = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(m)})>" for m in operands)
    kinds = ", ".join('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    names, types = zip(*(operand.split(" : ", 1) for operand in [*inputs, output]), strict=True)
    elements = [t.split(",")[0].rstrip(">").split("x")[-1].removeprefix("tensor<") for t in types]
    arguments = ", ".join(map("{}: {}".format, [*["%x", "%y"][: len(inputs)], "%o"], elements))
    return f"""{result} = linalg.generic {{indexing_maps = [{written}], iterator_types = [{kinds}]}}
          ins({", ".join(names[:-1])} : {", ".join(types[:-1])}) outs({output}) {{
      ^bb0({arguments}):
        {body}
        linalg.yield %v : {elements[-1]}
      }} -> {types[-1]}
      """


def reduce(name, term="%x"):
    return f"""%identity = arith.constant {IDENTITIES[name]} : f64
      %v = sparse_tensor.reduce %o, {term}, %identity : f64 {{
      ^bb0(%p: f64, %q: f64):
        %c = arith.{name} %p, %q : f64
        sparse_tensor.yield %c : f64
      }}"""


OVERLAP_SUM = """%t = sparse_tensor.binary %x, %y : f64, f64 to f64 overlap = {
      ^bb0(%p: f64, %q: f64):
        %c = arith.addf %p, %q : f64
        sparse_tensor.yield %c : f64
      } left = {} right = {}
      """
KEEP = """%t = sparse_tensor.unary %x : f64 to f64 present = {
      ^bb0(%p: f64):
        sparse_tensor.yield %p : f64
      } absent = { ABSENT }
      """
EXPM1 = "%one = arith.constant 1.0 : f64\n %e = math.exp %x : f64\n %v = arith.subf %e, %one : f64"


def exactly(body, inputs, result, gradients, request="vjp"):
    """Requires `%r`, and the gradients of its sum or else its tangent along ones, to be these."""
    inputs, result = [np.array(x, float) for x in inputs], np.array(result, float)
    types, names = [f"$T{i}" for i in range(len(inputs))], [f"%{letter}" for letter in "abcd"[: len(inputs)]]
    arguments = ", ".join(map("{}: {}".format, names, types))
    seeds, derivatives = (["$R0"], types) if request == "vjp" else (types, ["$R0"])
    results = ", ".join(["$R0", *derivatives])
    ones = "\n".join(f"%one{i} = arith.constant dense<1.0> : {t}" for i, t in enumerate(seeds))
    source = f"""func.func @g({arguments}) -> $R0 {{\n{MADE}{body}\n return %r : $R0\n}}
      func.func @f({arguments}) -> ({results}) {{
        {ones}
        %r:{1 + len(derivatives)} = "autodiff.{request}"({", ".join(names + [f"%one{i}" for i in range(len(seeds))])})
            {{callee = @g, wrt = array<i64: {", ".join(map(str, range(len(inputs))))}>}}
            : ({", ".join(types + seeds)}) -> ({results})
        return {", ".join(f"%r#{i}" for i in range(1 + len(derivatives)))} : {results}
      }}"""
    batch.expect(source, inputs, [result, *(np.array(g, float) for g in gradients)], dynamic=False)


def smooth(body, inputs, reference, **options):
    inputs = [np.array(x, float) for x in inputs]
    batch.gradients(f"{MADE}{body}\nreturn %r : $R0", inputs, reference, dynamic=False, **options)


def rows(body, result="%r"):
    return generic(result, "ij->i", [f"%m : {MATRIX}"], f"%b : {COLUMN}", body)


def to_dense(name, of_type, dense=DENSE):
    return f"%r = sparse_tensor.convert {name} : {of_type} to {dense}\n"


def spread(values):
    return scatter(np.asarray(values), PLACES, SHAPE)


with Batch() as batch:
    # The init takes part, and is all there is of an empty row. A stored zero has the others' product.
    exactly(rows(reduce("mulf")), [[2, 0, 3, 5, 7], [1, 4, 2]], [0, 4, 70], [[0, 6, 0, 14, 10], [0, 1, 35]])
    # Ties share equally, also on dense copies, but under `maxnumf` the first wins.
    ties = [[-2, -2, -2, -7, -5], [-INF, -INF, -5]]
    exactly(rows(reduce("maximumf")), ties, [-2, -INF, -5], [[1 / 3, 1 / 3, 1 / 3, 0, 0.5], [0, 1, 0.5]])
    exactly(rows(reduce("maxnumf")), ties, [-2, -INF, -5], [[1, 0, 0, 0, 0], [0, 1, 1]])
    low = "%low = arith.constant -9.0 : f64\n"
    filled = low + rows(KEEP.replace("ABSENT", "sparse_tensor.yield %low : f64") + reduce("maximumf", "%t"))
    exactly(filled, ties, [-2, -9, -5], [[1 / 3, 1 / 3, 1 / 3, 0, 0.5], [0, 0, 0.5]])
    extremes = [[1, -INF, 3, np.nan, 0], [INF] * 3]
    exactly(rows(reduce("minimumf")), extremes, [-INF, INF, np.nan], [[0, 1, 0, 1, 0], [0, 1, 0]])
    # An ordinary op counts the missing entries as zeros, unless a semiring op leaves them out.
    negative = [[-1, -2, -3, -4, -5], [-INF] * 3]
    exactly(rows("%v = arith.maximumf %o, %x : f64"), negative, [-1, 0, 0], [[1, 0, 0, 0, 0], [0] * 3])
    skipping = rows(KEEP.replace("ABSENT", "") + "%v = arith.maximumf %o, %t : f64")
    exactly(skipping, negative, [-1, -INF, -4], [[1, 0, 0, 1, 0], [0, 1, 0]])
    # A named op may have such a body too.
    body = KEEP.replace("ABSENT", "sparse_tensor.yield %low : f64") + reduce("mulf", "%t")
    named = f"%r = linalg.reduce ins(%m : {MATRIX}) outs(%b : {COLUMN}) dimensions = [1] (%x: f64, %o: f64) {{\n"
    named += body + "\nlinalg.yield %v : f64\n}"
    exactly(low + named, [[1, 2, 3, 4, 5], [1, 1, 1]], [6, -729, -180], [[6, 3, 2, -45, -36], [6, -729, -180]])
    # An init without values stands for the identity.
    exactly(f"%b = tensor.empty() : {COLUMN}\n" + rows(reduce("mulf")), [[1, 2, 3, 4, 5]], [6, 1, 20], [[6, 3, 2, 5, 4]])

    # One step of Bellman and Ford's algorithm, in which an edge of length 0 is an edge.
    relax = generic("%r", "ij,i->j", [f"%m : {MATRIX}", f"%b : {COLUMN}"], f"%b : {COLUMN}", OVERLAP_SUM + reduce("minimumf", "%t"))
    exactly(relax, [[1, 0, 4, 2, 3], [0, INF, INF]], [0, 0, 4], [[0, 1, 1, 0, 0], [3, 0, 0]])

    # A missing entry times infinity is 0 where another term is present, and its root has no slope.
    for name, factor, tangent in ("mulf", np.where(MASK, 2, INF), 1 + 3 * MASK), ("sqrt", np.ones(SHAPE), 1 + MASK / 2):
        term = {"mulf": "%t = arith.mulf %x, %y : f64", "sqrt": "%t = math.sqrt %x : f64"}[name]
        for form in DENSE, MATRIX:
            body = f"%n = sparse_tensor.convert %c : {DENSE} to {form}\n"
            body += generic("%g", "ij,ij->ij", [f"%m : {MATRIX}", f"%b : {DENSE}"], f"%n : {form}", f"{term}\n %v = arith.addf %t, %o : f64")
            value = 1 + MASK * (2 if name == "mulf" else 1)
            exactly(body + to_dense("%g", form), [np.ones(5), factor, np.ones(SHAPE)], value, [tangent], request="jvp")

    # Stored zeros keep their gradients through dense copies, chains of ops and other formats.
    zeros = [0, 1, 0, -1, 0]
    expm1 = f"%empty = tensor.empty() : {MATRIX}\n" + generic("%g", "ij->ij", [f"%m : {MATRIX}"], f"%empty : {MATRIX}", EXPM1)
    twice = expm1 + generic("%h", "ij->ji", [f"%g : {MATRIX}"], f"%empty : {MATRIX}", EXPM1)
    smooth(twice + to_dense("%h", MATRIX), [zeros], lambda a: np.expm1(np.expm1(spread(a))).T, order=2)
    count = f"%n = sparse_tensor.number_of_entries %g : {MATRIX}\n %i = arith.index_cast %n : index to i64\n"
    count += "%r = tensor.from_elements %i : tensor<i64>\n return %r : tensor<i64>"
    batch.expect(MADE + expm1 + count, [np.array(zeros, float)], [np.array(5)], dynamic=False)
    converted = f"%empty = tensor.empty() : {DENSE}\n" + generic("%g", "ij->ij", [f"%m : {MATRIX}"], f"%empty : {DENSE}", EXPM1)
    converted += f"%h = sparse_tensor.convert %g : {DENSE} to {MATRIX}\n"
    smooth(converted + to_dense("%h", MATRIX), [zeros], lambda a: np.expm1(spread(a)))
    chain, last = "", f"%m : {MATRIX}"
    for i, form in enumerate([ROWS, CSC, ROWS, DCSR]):
        chain += f"%s{i} = sparse_tensor.convert {last} to tensor<3x3xf64, {form}>\n"
        last = f"%s{i} : tensor<3x3xf64, {form}>"
    smooth(chain + to_dense(*last.split(" : ", 1)), [[0, 0, 0, 1, 0]], spread, order=2)
    # So does a dense operand's zero that is added to a missing entry.
    added = f"%empty = tensor.empty() : {MATRIX}\n"
    added += generic("%g", "ij,ij->ij", [f"%m : {MATRIX}", f"%b : {DENSE}"], f"%empty : {MATRIX}", "%v = arith.addf %x, %y : f64")
    smooth(added + to_dense("%g", MATRIX), [zeros, np.zeros(SHAPE)], lambda a, b: spread(a) + b)

    # A sparse init keeps its entries, and new ones start from the identity.
    column = f"tensor<3xf64, {VECTOR}>"
    into = make("n", "b", [[1], [2]], (3,), VECTOR)[0] + generic("%g", "ij->i", [f"%m : {MATRIX}"], f"%n : {column}", reduce("mulf"))
    into += to_dense("%g", column, COLUMN)
    smooth(into, [[2, 0, 3, 5, 7], [4, 2]], lambda a, b: np.array([a[:3].prod(), b[0], b[1] * a[3:].prod()]), order=2)
    # A reduction in place may read the running value, and runs only at the output's entries.
    body = """%v = sparse_tensor.unary %o : f64 to f64 present = {
      ^bb0(%p: f64):
        %s = math.fma %p, %x, %y : f64
        sparse_tensor.yield %s : f64
      } absent = {}"""
    horner = generic("%g", "ik,k->ij", [f"%b : {DENSE}", f"%c : {COLUMN}"], f"%m : {MATRIX}", body)

    def evaluate(a, b, c):
        a = spread(a)
        for k in range(3):
            a = a * b[:, k, None] + c[k]
        return MASK * a

    smooth(horner + to_dense("%g", MATRIX), [zeros, np.tri(3) - 0.3, [1, 2, 3]], evaluate, order=2)
    # A map that reads a dense output leaves it alone where its result is missing.
    update = generic("%r", "ij->ij", [f"%m : {MATRIX}"], f"%b : {DENSE}", OVERLAP_SUM.replace("%y", "%o").replace("%t", "%v"))
    smooth(update, [zeros, np.eye(3)], lambda a, b: spread(a) + b)

    # Integers and truth values, and a matrix without entries.
    integers = f"tensor<3x3xi32, {CSR}>"
    for name, first, expected in ("minsi", 99, [-2, 99, 4]), ("andi", -1, [2, -1, 4]), ("xori", 0, [-5, 0, 3]):
        body = reduce("addf").replace("addf", name).replace("0.0", str(first)).replace("f64", "i32")
        body = generic("%r", "ij->i", [f"%m : {integers}"], "%b : tensor<3xi32>", body)
        inputs = [np.array([3, -2, 6, 4, 7], np.int32), np.full(3, first, np.int32)]
        batch.expect(f"{MADE}{body}return %r : $R0", inputs, [np.array(expected, np.int32)], dynamic=False)
    positive = "%zero = arith.constant 0.0 : f64\n %t = arith.cmpf ogt, %x, %zero : f64\n %v = arith.ori %o, %t : i1"
    body = generic("%r", "ij->j", [f"%m : {MATRIX}"], "%b : tensor<3xi1>", positive)
    inputs = [np.array([-1.0, 1, -1, 1, 0]), np.zeros(3, bool)]
    batch.expect(f"{MADE}{body}return %r : $R0", inputs, [np.array([True, True, False])], dynamic=False)
    for name in "mulf", "minimumf":
        body = f"%n = tensor.empty() : {MATRIX}\n" + rows(reduce(name)).replace("%m :", "%n :")
        exactly(body, [np.ones(5), [1, 2, 3]], [1, 2, 3], [np.zeros(5), np.ones(3)])


def function(body, arguments=f"%m: {MATRIX}, %b: {COLUMN}", result=COLUMN):
    return f"func.func @main({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


# Which points there are cannot depend on the running value.
selected = """%t = sparse_tensor.select %x : f64 {
    ^bb0(%p: f64):
      %c = arith.cmpf ogt, %p, %o : f64
      sparse_tensor.yield %c : i1
    }
    """
operands = [sparse.csr_array(MASK), np.ones(3)]
expect_error(function(rows(selected + reduce("addf", "%t"))), operands, "cannot be compiled", at="linalg.generic")

source = function(f"%b = arith.constant dense<0.0> : {COLUMN}\n" + rows(reduce("minimumf")), f"%m: {MATRIX}")
assert "not from its identity" in start("autodiff-opt", "--autodiff-decompose", input=source).stderr

# Memory grows with the entries. A dense copy of the larger matrix would take 80 GB.
ANY, LIST = f"tensor<?x?xf64, {CSR}>", "tensor<?xf64>"
SQUARED = f"""%zero = arith.constant 0 : index
    %n = tensor.dim %b, %zero : {LIST}
    %empty = tensor.empty(%n, %n) : {ANY}
    {generic("%g", "ik,kj->ij", [f"%m : {ANY}"] * 2, f"%empty : {ANY}", OVERLAP_SUM + reduce("minimumf", "%t"))}
    {generic("%h", "ij->j", [f"%g : {ANY}"], f"%b : {LIST}", selected.replace("%o", "%half") + reduce("mulf", "%t"))}
    %r = autodiff.reduce_sum %h : {LIST}"""
source = function("%half = arith.constant 0.5 : f64\n" + SQUARED, f"%m: {ANY}, %b: {LIST}", "tensor<f64>")
peaks = []
for n in 10_000, 100_000:
    band = sparse.diags_array([np.full(n, 0.25), np.full(n - 1, 0.75)], offsets=[0, 1], format="csr")
    process, (value, gradient, _) = invoke(source, [band, np.ones(n)], ["--grad", "--benchmark=1"])
    assert not process.stderr, process.stderr
    # The square has 0.5, 1 and 1.5 on its diagonals, of which the first is not selected.
    assert value == 2 + 1.5 * (n - 2) and gradient.nnz == band.nnz
    peaks.append(json.loads(process.stdout.splitlines()[-1])["peak_bytes"])
assert peaks[1] < 20 * peaks[0], peaks
