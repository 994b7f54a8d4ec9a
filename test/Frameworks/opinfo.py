# RUN: %python %s
"""Compares values and gradients with PyTorch's, on the sample inputs of its OpInfo database."""

import argparse
import inspect
import sys
import warnings
from collections import Counter

import mlir_autodiff
import numpy as np
import torch
from harness import assert_close
from op_examples import read_reference
from torch.testing._internal.common_methods_invocations import op_db
from torch_ops import OPS, Index, NoCounterpart, require

ELEMENTS = {torch.float32: "f32", torch.float64: "f64", torch.complex64: "complex<f32>", torch.complex128: "complex<f64>"}
ELEMENTS |= {torch.bool: "i1", torch.int32: "i32", torch.int64: "i64"}
TOLERANCES = {torch.float64: 1e-9, torch.complex128: 1e-9, torch.float32: 1e-3}
ALLOWED, _ = read_reference()
MISSING_OPTIONS = {
    "index_add": ["alpha"],
    "nn.functional.softplus": ["beta", "threshold"],
    "nn.functional.scaled_dot_product_attention": ["dropout_p"],
}


def type_of(x):
    return "index" if isinstance(x, Index) else f"tensor<{''.join(f'{n}x' for n in x.shape)}{ELEMENTS[x.dtype]}>"


def to_numpy(x):
    return x.value if isinstance(x, Index) else x.numpy(force=True)


def is_inexact(x):
    return isinstance(x, torch.Tensor) and (x.is_floating_point() or x.is_complex())


def write_module(call, operands, results, wrt):
    def declare(types):
        return ", ".join(f"%x{i}: {t}" for i, t in enumerate(types)), ", ".join(f"%x{i}" for i in range(len(types)))

    def returns(types):
        return f"return {', '.join(f'%r#{i}' for i in range(len(types)))} : {', '.join(types)}"

    inputs, outputs = [type_of(x) for x in operands], [type_of(x) for x in results]
    declared, used = declare(inputs)
    text = f"""func.func @f({declared}) -> ({", ".join(outputs)}) {{
      %r:{len(outputs) + len(call.more)} = autodiff.{call.name} {used}{call.attributes}
          : {", ".join(inputs)} -> {", ".join([*outputs, *call.more])}
      {returns(outputs)}
    }}"""
    if not wrt:
        return text
    outputs += [inputs[i] for i in wrt]
    inputs += [type_of(x) for x in results if is_inexact(x)]
    declared, used = declare(inputs)
    return f"""{text}
    func.func @main({declared}) -> ({", ".join(outputs)}) {{
      %r:{len(outputs)} = autodiff.vjp @f({used}), wrt = {wrt} : ({", ".join(inputs)}) -> ({", ".join(outputs)})
      {returns(outputs)}
    }}"""


def run_torch(name, info, sample):
    first = (sample.input + sample.input.mH) / 2 if name == "linalg.eigh" else sample.input
    results = info(first, *sample.args, **sample.kwargs)
    results = list(results) if isinstance(results, tuple) else [results]
    if name == "linalg.lu_factor":
        results[1] = results[1] - 1
    return results[:1] if "lstsq" in name else results


def choose_alike(name, results, ours):
    """PyTorch's decomposition, with our order of values and our signs and phases of vectors."""
    if name == "qr":
        signs = 1 - 2 * (results[1].diagonal(0, -2, -1).real < 0)
        return [results[0] * signs[..., None, :], results[1] * signs[..., None]]
    position = int(name != "svd")
    if not results[position].numel():
        return results
    if name == "eig":
        order = (ours[0][..., None] - results[0][..., None, :]).abs().argmin(-1)
        results = [results[0].take_along_dim(order, -1), results[1].take_along_dim(order[..., None, :], -1)]
    vectors = results[position]
    if vectors.is_complex():
        anchors = (vectors.abs() >= 0.9999 * vectors.abs().amax(-2, True)).int().argmax(-2, True)
        phases = vectors.take_along_dim(anchors, -2).sgn()
    else:
        phases = (vectors * ours[position]).sum(-2, True).sign().detach()
    results[position] = vectors * phases.conj()
    return [*results[:2], *(vh * phases.mT for vh in results[2:])]


def adapt(name, sample):
    """Drops the options that we lack, where nearly every sample has one, and orders bounds."""
    for option in MISSING_OPTIONS.get(name, []):
        sample.kwargs.pop(option, None)
    if ".conv" in name and len(sample.args) > 1:
        sample.args = sample.args[0], None, *sample.args[2:]
    if name == "clamp" and len(sample.args) == 2 and all(map(is_inexact, sample.args)):
        low, high = sample.args
        sample.args = low, torch.maximum(low + 1, high).detach().requires_grad_()


def follow_conventions(name, sample, gradient):
    """PyTorch's gradient, with the differences that docs/checks.md lists."""
    if name == "linalg.cholesky":
        return (gradient + gradient.mH) / 2
    if name == "cholesky_inverse":
        return gradient.triu() if sample.kwargs.get("upper") or any(sample.args) else gradient.tril()
    return gradient


def compare(name, info, sample, dtype):
    """Returns what was compared."""
    adapt(name, sample)
    arguments = sample.input, *sample.args
    options = {key: value for key, value in sample.kwargs.items() if key not in ("dtype", "device") or value not in (dtype, None, "cpu")}
    try:
        inspect.signature(OPS[name]).bind(*arguments, **options)
    except TypeError:
        raise NoCounterpart from None
    call = OPS[name](*arguments, **options)
    operands = [x if isinstance(x, torch.Tensor | Index) else torch.tensor(x, dtype=dtype) for x in call.operands]
    require(ELEMENTS[dtype] in ALLOWED[call.name])
    require(call.name == "lstsq" or all(x.dtype == dtype for x in operands if is_inexact(x)))
    # Batch normalization changes its statistics in place.
    given = [np.array(to_numpy(x)) for x in operands]
    expected = run_torch(name, info, sample)
    if call.name in ("eig", "eigh", "svd", "qr"):
        ours = mlir_autodiff.compile(write_module(call, operands, expected, []))(*given)
        expected = choose_alike(call.name, expected, [torch.tensor(x) for x in ours])

    varying = [i for i, x in enumerate(operands) if is_inexact(x) and x.requires_grad]
    seeds = [(y, torch.randn_like(y) * y.requires_grad) for y in expected if is_inexact(y)]
    wrt = varying if any(y.requires_grad for y, _ in seeds) else []
    source = write_module(call, operands, expected, wrt)
    if wrt:
        outputs, cotangents = zip(*(pair for pair in seeds if pair[0].requires_grad), strict=True)
        gradients = torch.autograd.grad(outputs, [operands[i] for i in wrt], cotangents, materialize_grads=True)
        expected += [follow_conventions(name, sample, gradient) for gradient in gradients]
        given += [to_numpy(seed) for _, seed in seeds]
    results = mlir_autodiff.compile(source, threads=1)(*given)
    rtol = TOLERANCES[dtype]
    for i, (got, want) in enumerate(zip(results if isinstance(results, tuple) else [results], map(to_numpy, expected), strict=True)):
        what = f"gradient {i - len(expected) + len(wrt)}" if i >= len(expected) - len(wrt) else f"result {i}"
        assert_close(got, want, rtol, rtol * np.abs(want[np.isfinite(want)]).max(initial=1e-3), what)
    return "values and gradients" if wrt else "values"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", default=OPS, help="PyTorch's names")
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    database, counts = {info.full_name: info for info in op_db}, Counter()
    for name in parser.parse_args().ops:
        info, own = database[name], Counter()
        for dtype in (dtype for dtype in TOLERANCES if info.supports_dtype(dtype, "cpu")):
            has_gradient = info.supports_autograd and dtype in info.supported_backward_dtypes("cpu")
            for number, sample in enumerate(info.sample_inputs("cpu", dtype, requires_grad=has_gradient)):
                try:
                    own[compare(name, info, sample, dtype)] += 1
                except NoCounterpart:
                    own["no counterpart"] += 1
                except Exception as error:
                    own["different"] += 1
                    print(f"{name}, {dtype}, sample {number}: {str(error)[:300]}\n  {sample.summary()[:300]}", flush=True)
        if own.total() == own["no counterpart"]:
            own["different"] += 1
            print(f"no sample of {name} was compared")
        print(f"{name}: {dict(own)}", flush=True)
        counts += own
    print(f"PyTorch {torch.__version__}:", ", ".join(f"{label}: {count}" for label, count in counts.items()))
    return counts["different"] > 0


sys.exit(main())
