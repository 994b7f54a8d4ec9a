# RUN: %python %s
"""Takes each op of the reference through vmap, and through dense and sparse Jacobians.

The expectations come from the plain op: one call for each member, and its vjp.
"""

import itertools
import re
import warnings

import mlir_autodiff as ad
import numpy as np
from harness import assert_close
from op_examples import CSR, REFERENCE, VALUES, read_reference, write_returning
from scipy import sparse

# All other elementwise ops get their rules from the same trait.
ELEMENTWISE = {"add", "select", "clamp", "pow", "zeros_like", "complex", "ratio"}
# These run in a loop for some operands, with a remark.
LOOPED = {
    "bernoulli", "dense_to_sparse", "lstsq", "qr_reduce", "random_normal", "random_uniform",
    "sampled_product", "selected_inverse", "sparse_add", "sparse_logdet", "sparse_product",
    "sparse_softmax", "sparse_solve",
}  # fmt: skip
SKIPPED = {"all_reduce", "callback", "colour_pattern", "read_colouring", "recall_colouring", "seq_index", "sparse_pattern", "unite"}
SIZE = 3
# The reference's examples are only compiled. These would fail when run.
RUNNABLE = {
    "make_csr": "make_csr %indptr, %pair, %vector, %shape",
    "with_values": "with_values %csr, %entries",
}
VALUES.update(other=VALUES["vector"], shape=VALUES["pair"], entries="tensor<4xE>")
rng = np.random.default_rng(0)


def draw(name, attempt):
    """A value for an operand. Several attempts are needed to find valid integers."""
    fixed = {
        "pair": [[2, 3], [1, 0], [0, 1], [2, 1]][attempt], "points": [[1, 0], [0, 1]], "places": [[1], [0]],
        "count": [2, 1, 4, 3][attempt], "key": 7, "shape": [2, 3], "indptr": [0, 1, 2], "mask": [[True], [False]],
    }  # fmt: skip
    if name in fixed:
        return np.array(fixed[name])
    shape = [int(n) for n in re.findall(r"(\d+)x", VALUES[name].replace("?", "2"))]
    x = rng.uniform(0.2, 0.9, [3, *shape] if name == "list" else shape)
    if name == "csr":
        return sparse.csr_array(x * [[1, 0, 1], [0, 1, 1]])
    if name == "system":
        return sparse.csr_array(x + 2 * np.eye(2))
    return x + 2 * np.eye(3) if name == "matrix" else x


def vary(name, x, member):
    """The value of `x` in another member."""
    if name in ("points", "places", "mask") or (name == "pair" and x.max() == 1):
        return x[::-1] if member % 2 else x
    return x + member if name == "key" else x * (1 - 0.2 * member)


def wrap(name, source):
    """A module whose @main has the op's dense results, and takes the values of aggregates."""
    source = re.sub(r"#sparse_tensor.encoding<.*?}>", "#csr", source)
    signature = re.search(r"function_type = \((.*)\) -> \(?(.*?)\)?, sym_name", source)
    arguments, results = (re.split(r", (?!#)", types) for types in signature.groups())
    lines, declared, operands, returned = [], [], [], {}
    for i, t in enumerate(arguments):
        element = "complex<f64>" if "complex" in t else "f64"
        operands.append(f"%w{i}" if "#csr" in t or "seq" in t else f"%a{i}")
        if "#csr" in t:
            declared.append(f"tensor<4x{element}>")
            width, places = (2, [[0, 0], [0, 1], [1, 0], [1, 1]]) if "2x2x" in t else (3, [[0, 0], [0, 2], [1, 1], [1, 2]])
            lines += [f"%p{i} = arith.constant dense<{places}> : tensor<4x2xi64>",
                      f"%s{i} = arith.constant dense<[2, {width}]> : tensor<2xi64>",
                      f"%w{i} = autodiff.make_coo %p{i}, %a{i}, %s{i} : tensor<4x2xi64>, {declared[-1]}, tensor<2xi64> -> {t}"]  # fmt: skip
        elif "seq" in t:
            declared.append(f"tensor<3x3x{element}>")
            lines.append(f"%w{i} = autodiff.tensor_to_seq %a{i} : {declared[-1]}")
        else:
            declared.append(t)
    lines.append(f"%r:{len(results)} = call @{name}({', '.join(operands)}) : ({', '.join(arguments)}) -> ({', '.join(results)})")
    for i, t in enumerate(results):
        if "#csr" in t or "seq" in t:
            dense = t.replace(", #csr", "") if "#csr" in t else t[14:-1].replace("<", "<?x", 1)
            lines.append(f"%d{i} = autodiff.{'sparse_to_dense' if '#csr' in t else 'seq_to_tensor'} %r#{i} : {t} -> {dense}")
            returned[f"%d{i}"] = dense
        else:
            returned[f"%r#{i}"] = t
    types = ", ".join(returned.values())
    return "\n".join([
        f"#csr = {CSR}",
        source.partition('"builtin.module"() ({')[2].rpartition("})")[0],
        f"func.func @main({', '.join(f'%a{i}: {t}' for i, t in enumerate(declared))}) -> ({types}) {{",
        *lines, f"return {', '.join(returned)} : {types}", "}",
    ])  # fmt: skip


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def find_inputs(function, names):
    for attempt in range(4):
        inputs = [x.data if sparse.issparse(x) else x for x in (draw(name, attempt) for name in names)]
        try:
            function(*inputs)
        except ad.CallError:
            continue
        return inputs
    raise AssertionError(f"no valid values of {names}")


def check_vmap(name, module, function, names, inputs):
    varying = [i for i, n in enumerate(names) if n not in ("count", "indptr", "shape") and not (n == "pair" and inputs[i].max() > 1)]
    subsets = {tuple(varying), *itertools.combinations(varying[:3], 1)} - {()}
    for over in sorted(subsets):
        members = [[vary(n, x, m) if i in over else x for i, (n, x) in enumerate(zip(names, inputs, strict=True))] for m in range(SIZE)]
        try:
            expected = [np.stack(r) for r in zip(*(as_list(function(*m)) for m in members), strict=True)]
        except (ad.CallError, ValueError):
            continue
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            batched = ad.vmap(module, over, tuned=False)
        takes_integers = any(inputs[i].dtype.kind == "i" for i in over)
        assert not said or name in LOOPED or (takes_integers and not re.search("gather|index_add|along|scatter|hot", name)), f"{name}: {said[0].message}"
        results = batched(*(np.stack([m[i] for m in members]) if i in over else x for i, x in enumerate(inputs)))
        for got, want in zip(as_list(results), expected, strict=True):
            assert_close(got, want, what=f"{name} over {over}")
        yield


def check_jacobians(name, module, function, inputs):
    results = as_list(function(*inputs))
    wrt = [i for i, x in enumerate(inputs) if x.dtype.kind == "f"]
    if not wrt or results[0].dtype.kind != "f" or "complex<" in module or name.endswith("_slope"):
        return
    pull = ad.vjp(module, wrt, tuned=False)
    others = [np.zeros_like(r) for r in results[1:] if r.dtype.kind == "f"]
    rows = [pull(*inputs, seed.reshape(results[0].shape), *others)[1] for seed in np.eye(results[0].size)]
    for k, got in enumerate(ad.jacobian(module, wrt, sparse=True, tuned=False)(*inputs)):
        want = np.reshape([row[k] for row in rows], (results[0].size, inputs[wrt[k]].size))
        assert_close(got.toarray(), want, atol=1e-11, what=f"the Jacobian of {name} in {wrt[k]}")
    yield


warnings.simplefilter("ignore", ad.CompileWarning)
allowed, examples = read_reference()
batches = jacobians = 0
for name, (text, _) in sorted(examples.items()):
    if name in SKIPPED or (f"| `{name} " in REFERENCE and name not in ELEMENTWISE):
        continue
    # Three equal diagonals would be singular.
    text = RUNNABLE.get(name, text).replace("solve %vector, %vector, %vector, %x", "solve %vector, %other, %vector, %x")
    element = next((e for e in ("f64", "complex<f64>") if e in allowed[name]), "f64")
    module = wrap(name, write_returning(name, text, element))
    function, names = ad.compile(module, tuned=False), list(dict.fromkeys(re.findall(r"%(\w+)", text)))
    inputs = find_inputs(function, names)
    batches += len(list(check_vmap(name, module, function, names, inputs)))
    jacobians += len(list(check_jacobians(name, module, function, inputs)))
assert batches > 150 and jacobians > 80, (batches, jacobians)
