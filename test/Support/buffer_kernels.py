"""Checks a function @kernel that works on buffers against a Python function that does the same.

Every argument is a buffer of f64, or an index. The reference changes its arrays in place. Its
derivatives come from imaginary steps, so it must be analytic in what it reads.
"""

import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import expect

CONSTANTS = "".join(f"%c{i} = arith.constant {i} : index\n" for i in range(7)) + "%zero = arith.constant 0.0 : f64\n"


def call(reference, inputs):
    arrays = [x.astype(complex) if isinstance(x, np.ndarray) else x for x in inputs]
    reference(*arrays)
    return [x for x in arrays if isinstance(x, np.ndarray)]


def driver(types, buffers):
    """Runs the kernel, its vjp and its jvp, each on its own copies of the buffers."""
    tensors = [re.sub(r"memref<([^,>]*).*", r"tensor<\1>", written) for written in types]
    arguments = [f"%x{i}: {written}" for i, written in enumerate(tensors)] + [f"%d{i}: {tensors[i]}" for i in buffers]
    lines, results = [], []
    for run in "call", "vjp", "jvp":
        operands = [(f"%x{i}", i) for i in range(len(types))] + [(f"%d{i}", i) for i in buffers if run != "call"]
        names = []
        for value, i in operands:
            names.append(f"{value}_{run}" if i in buffers else value)
            if i in buffers:
                lines.append(f"{names[-1]}_given = bufferization.to_buffer {value} read_only : {tensors[i]} to {types[i]}")
                lines.append(f"{names[-1]} = bufferization.clone {names[-1]}_given : {types[i]} to {types[i]}")
        head = "func.call" if run == "call" else f"autodiff.{run}"
        wrt = "" if run == "call" else f", wrt = {buffers}"
        lines.append(f"{head} @kernel({', '.join(names)}){wrt} : ({', '.join(types[i] for _, i in operands)}) -> ()")
        for name, (_, i) in zip(names, operands, strict=True):
            if i in buffers:
                lines.append(f"{name}_out = bufferization.to_tensor {name} restrict : {types[i]} to {tensors[i]}")
                results.append((f"{name}_out", tensors[i]))
    values, written = (", ".join(column) for column in zip(*results, strict=True))
    return "\n".join([f"func.func @main({', '.join(arguments)}) -> ({written}) {{", *lines, f"return {values} : {written} }}"])


def check_kernel(source, shapes, reference, flags=()):
    """`shapes` has a shape for each buffer, and the value of each index."""
    rng = np.random.default_rng(0)
    inputs = [np.asarray(rng.uniform(0.5, 1.5, shape)) if isinstance(shape, tuple) else shape for shape in shapes]
    buffers = [i for i, x in enumerate(inputs) if isinstance(x, np.ndarray)]
    seeds = {i: rng.normal(size=inputs[i].shape) for i in buffers}

    def differentiate(steps):
        return [x.imag * 1e30 for x in call(reference, [np.asarray(x + 1e-30j * steps[i]) if i in steps else x for i, x in enumerate(inputs)])]

    gradients = [np.zeros(inputs[i].shape) for i in buffers]
    for i, gradient in zip(buffers, gradients, strict=True):
        for place in np.ndindex(gradient.shape):
            step = np.zeros(gradient.shape)
            step[place] = 1
            gradient[place] = sum(np.sum(a * b) for a, b in zip(differentiate({i: step}), seeds.values(), strict=True))
    finals = [x.real for x in call(reference, inputs)]

    source = source.replace("CONSTANTS", CONSTANTS)
    signature = re.search(r"@kernel\((%.*?)\)( attributes .*)? \{", source)[1]
    types = [re.sub(r"^\w+: ", "", part) for part in signature[1:].split(", %")]
    expect(f"{source}\n{driver(types, buffers)}", [*inputs, *seeds.values()], [*finals, *finals, *gradients, *finals, *differentiate(seeds)], flags=flags)


def check_all(cases, check=check_kernel):
    """Checks each case whose name contains the script's argument, and reports all that fail."""

    def attempt(name):
        try:
            check(*cases[name])
        except AssertionError as error:
            return f"{name}: {error}"

    with ThreadPoolExecutor(2) as pool:
        failures = [line for line in pool.map(attempt, [name for name in cases if "".join(sys.argv[1:]) in name]) if line]
    sys.exit("\n".join(failures) or 0)
