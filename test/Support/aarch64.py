"""Compiles a module for AArch64, and calls it under qemu-user.

As a script, this stands in for `autodiff-run FILE --input=A.npy ... --output-dir=DIR` on dense arrays.
"""

import argparse
import math
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np

# In the order of AutodiffElementType.
DTYPES = {
    "i1": np.bool_, "i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "f16": np.float16,
    "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64,
    "complex<f32>": np.complex64, "complex<f64>": np.complex128,
}
TENSOR = struct.Struct("<16xii16q")


def build_caller(path):
    source = Path(__file__).with_name("caller.c")
    subprocess.run(["aarch64-linux-gnu-gcc", source, f"-I{source.parents[2]}/include", "-o", path], check=True)
    return path


def encode(array, type_text):
    name = re.search(r"(complex<f\d+>|b?f\d+|i\d+)>?$", type_text)[1]
    array = np.asarray(array).astype(DTYPES[name])
    return TENSOR.pack([*DTYPES].index(name), array.ndim, *array.shape, *[0] * (16 - array.ndim)) + array.tobytes()


def decode(data):
    offset = 0
    while offset < len(data):
        element, rank, *extents = TENSOR.unpack_from(data, offset)
        dtype, shape = [*DTYPES.values()][element], extents[:rank]
        array = np.frombuffer(data, dtype, math.prod(shape), offset + TENSOR.size).reshape(shape)
        offset += TENSOR.size + array.nbytes
        yield array.astype(np.float32) if dtype is ml_dtypes.bfloat16 else array


def call(caller, path, arguments, flags=(), compiler="autodiff-compile"):
    """The results of the module in the file `path`. A failure raises CalledProcessError."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "code.so")
        subprocess.run([compiler, path, "--triple=aarch64-linux-gnu", "-o", library, *flags], check=True)
        header = library.with_suffix(".h").read_text()
        types = re.findall(r"(?m)^/// arguments\[\d+\]: ([^,\n]*)", header)
        entry = re.search(r"AutodiffStatus (autodiff_\w+)", header)[1]
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", caller, library, entry, str(header.count("/// results["))]
        data = b"".join(encode(*pair) for pair in zip(arguments, types, strict=True))
        return [*decode(subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--input", action="append", default=[])
    parser.add_argument("--output-dir", type=Path, required=True)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        try:
            results = call(build_caller(Path(folder, "caller")), options.file, map(np.load, options.input), flags)
        except subprocess.CalledProcessError as error:
            sys.exit(error.returncode)
    options.output_dir.mkdir(exist_ok=True)
    for i, result in enumerate(results):
        np.save(options.output_dir / f"{i}.npy", result)


if __name__ == "__main__":
    main()
