# RUN: %python %s --seconds %fuzz_seconds
"""Runs libFuzzer on each parser, starting from valid files."""

import argparse
import io
import os
import re
import zipfile
from pathlib import Path

import numpy as np
from commands import scratch_folder, start
from op_examples import VALUES, read_reference, write_function
from scipy import io as formats
from scipy import sparse

MATRIX = np.array([[0, 2, 0], [2, 0, -1], [0, -1, 5.0]])


def saved(save, *arguments):
    stream = io.BytesIO()
    save(stream, *arguments)
    return stream.getvalue()


def members(archive):
    with zipfile.ZipFile(io.BytesIO(archive)) as file:
        return b"|||".join(name.encode() + b"=" + file.read(name) for name in file.namelist())


def ops():
    allowed, examples = read_reference()
    for name, (text, _) in examples.items():
        used = {value: VALUES[value] for value in re.findall(r"%(\w+)", text)}
        yield write_function(text, (allowed[name] or ["f32"])[-1], used).encode()
    yield b"func.func @f(%x: f32) -> f32 {\n %r:2 = autodiff.grad @f(%x), wrt = [0] : (f32) -> (f32, f32)\n return %r#1 : f32\n}"


arrays = [MATRIX.astype(dtype, order=order) for dtype in ["?", ">i2", "i8", "f2", ">f4", "g", "c8"] for order in "CF"]
kinds = sparse.csr_array, sparse.csc_matrix, sparse.coo_array
archives = [saved(sparse.save_npz, kind(MATRIX), packed) for kind in kinds for packed in (True, False)]
archives.append(saved(sparse.save_npz, sparse.coo_array(MATRIX[None])))
matrices = MATRIX, MATRIX[:2], MATRIX.astype(int), MATRIX * 1j
SEEDS = {
    "npy": [saved(np.lib.format.write_array, array, (version, 0)) for array in arrays for version in (1, 3)],
    "npz": archives,
    "members": list(map(members, archives)),
    "mtx": [saved(formats.mmwrite, kind(matrix)) for matrix in matrices for kind in (np.array, sparse.coo_array)],
    "literal": [b"2.5", b"[[1, -2e3], [inf, nan]]", b"[true, false]", b"[(1-2j), 3j]", b"[[], []]"],
    "ops": list(ops()),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parsers", nargs="*", default=SEEDS, help=", ".join(SEEDS))
parser.add_argument("--seconds", type=int, required=True, help="for each parser")
options = parser.parse_args()
for name in options.parsers:
    # An input that fails is kept in the working directory.
    flags = [f"-artifact_prefix={Path.cwd()}/{name}-", f"-max_total_time={options.seconds}", "-seed=1", "-timeout=10"]
    with scratch_folder():
        for i, seed in enumerate(SEEDS[name]):
            Path(str(i)).write_bytes(seed)
        process = start("fuzz-parsers", ".", *flags, env=os.environ | {"PARSER": name}, errors="replace")
    assert process.returncode == 0, process.stderr[-5000:]
    print(name, re.search(r"Done \d+ runs", process.stderr)[0], flush=True)
