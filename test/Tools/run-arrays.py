# RUN: %python %s
"""Array files and literals, on the way into autodiff-run and out of it."""

import io
import pickle
import struct
from pathlib import Path

import numpy as np
from batch import type_of
from commands import refuses, run_tests, succeeds, write


def identity(*types):
    """The command that runs a function which returns its arguments."""
    names = [f"%x{i}" for i in range(len(types))]
    arguments, results = ", ".join(map("{}: {}".format, names, types)), ", ".join(types)
    source = (
        f"func.func @f({arguments}) -> ({results}) {{\n return {', '.join(names)} : {results}\n}}"
    )
    return ["autodiff-run", write("f.mlir", source)]


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, np.asanyarray(array), version)
    return stream.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + data


def as_flag(value, i=0):
    """`value` is a literal, or the contents of a file."""
    return f"--input={value if isinstance(value, str) else write(f'é {i}.npy', value)}"


def check(cases):
    """Each case is a type, an input, and exactly the array that must come back."""
    flags = [as_flag(value, i) for i, (_, value, _) in enumerate(cases)]
    succeeds(*identity(*(mlir_type for mlir_type, _, _ in cases)), *flags, "--output-dir=out")
    for i, (mlir_type, value, want) in enumerate(cases):
        got, want = np.load(f"out/{i}.npy"), np.asarray(want)
        assert (got.dtype, got.shape) == (want.dtype, want.shape), (mlir_type, value, got)
        assert got.tobytes() == want.tobytes(), (mlir_type, value, got)


def check_refused(mlir_type, value, pattern):
    refuses(f"f.mlir:1:.*argument 0.*{pattern}", *identity(mlir_type), as_flag(value))


def test_every_type_and_layout():
    cases = []
    for dtype in ["?", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]:
        x = np.arange(-7, 17).reshape(2, 3, 4)
        x = (x + 0.5j * x[::-1] if dtype[0] == "c" else x).astype(dtype)
        swapped = x.astype(x.dtype.newbyteorder())
        files = [npy(x), npy(np.asfortranarray(x)), npy(swapped), npy(np.asfortranarray(swapped))]
        cases += [(type_of(x, dynamic=i % 2), file, x) for i, file in enumerate(files)]
        for y in [x[1, 1, 1], np.array(x[1, 1, 1]), x[:, :0]]:
            cases.append((type_of(y), npy(y), y))
    check(cases)


def test_headers():
    x = np.array([[1.5, -0.0, np.inf], [np.nan, 5e-324, 2]])
    files = [npy(x, (version, 0)) for version in (1, 2, 3)]
    headers = [
        "{'descr': '<f8', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        '{"shape":(2,3,),"fortran_order":False,"descr":"=f8"}',
    ]
    files += [with_header(header, x.tobytes()) for header in headers]
    check([("tensor<?x3xf64>", file, x) for file in files])


def test_conversions():
    third, big = np.array([1 / 3, -np.inf, 1e-60]), 2**62 + 1
    check(
        [
            ("tensor<3xf32>", npy(third), third.astype("f4")),
            ("tensor<3xf16>", npy(third), third.astype("f2")),
            ("tensor<3xbf16>", npy(third), np.float32([0.333984375, -np.inf, 0])),
            ("tensor<3xf64>", npy(third.astype(np.longdouble)), third),
            ("tensor<3xcomplex<f64>>", npy(third), third.astype("c16")),
            ("tensor<2xf32>", npy(np.uint8([0, 255])), np.float32([0, 255])),
            ("tensor<2xf32>", npy([True, False]), np.float32([1, 0])),
            ("tensor<2xf64>", npy([2 + 0j, 3]), [2.0, 3.0]),
            ("tensor<2xi64>", npy(np.int32([-1, 9])), [-1, 9]),
            ("tensor<2xi8>", npy([-128.0, 127.0]), np.int8([-128, 127])),
            ("tensor<2xi1>", npy([0, 1]), [False, True]),
            ("index", npy(np.uint64(big)), big),
        ]
    )
    check_refused("tensor<2xi32>", npy([1, 2.5]), r"2.5 at \[1\] is not a whole number")
    check_refused("i64", npy(np.nan), "not a whole number")
    check_refused("i8", npy(128), "out of the range of i8")
    check_refused("i64", npy(np.uint64(2**63)), "out of the range of i64")
    check_refused("i1", npy(2), "out of the range of i1")
    check_refused("f32", npy(1e39), "out of the range of f32")
    check_refused("f16", npy(70000), "out of the range of f16")
    check_refused("f64", npy(1j), "imaginary part")


def test_wrong_shapes():
    check_refused("tensor<3x2xf64>", npy(np.ones((2, 3))), r"\[2, 3\] does not match.*3x2xf64")
    check_refused("tensor<?xf64>", npy(np.ones((1, 3))), r"\[1, 3\] does not match")
    check_refused("f64", "[1]", r"\[1\] does not match")
    check_refused("tensor<?xf64>", "1", "does not match")
    check_refused("tensor<?xf64>", npy(np.ones((1,) * 17)), "rank 17")


def test_bad_files():
    whole, archive = npy(np.ones(3)), io.BytesIO()
    np.savez(archive, np.ones(3))
    header = "{{'descr': '<f8', 'fortran_order': False, 'shape': {}}}".format
    cases = [(whole[:size], "truncated") for size in (3, 9, 60, 128, len(whole) - 1)]
    cases += [
        (b"", "empty"),
        (whole + whole, "too long"),
        (whole[:6] + b"\4" + whole[7:], "version is 4"),
        (b"1,2,3\n4,5,6\n", "not a .npy file"),
        (archive.getvalue(), "npz"),
        (pickle.dumps(np.ones(3)), "pickle"),
        (npy(np.array([None])), "pickled"),
        (npy(["abc"]), "'<U3' is not a number"),
        (npy(np.zeros(3, [("a", "f8")])), "record"),
        (with_header(header((2**40, 2**40))), "over 2\\^64"),
        (with_header(header((10**12,)), b"\0" * 8), "truncated"),
        (with_header(header((-1,))), "malformed at 'shape'"),
        (with_header("{'descr': '<f8'}"), "malformed"),
        (with_header("{'descr': '<f8"), "malformed"),
        ("missing.npy", "No such file"),
        ("./", "directory"),
    ]
    for value, pattern in cases:
        check_refused("tensor<?xf64>", value, pattern)


def test_literals():
    check(
        [
            ("f64", "0.1", 0.1),
            ("tensor<f32>", "-1E-3", np.float32(-1e-3)),
            (
                "tensor<?xf64>",
                " [ +1., .5 , -0, inf, -Infinity, ] ",
                [1, 0.5, -0.0, np.inf, -np.inf],
            ),
            ("f32", "nan", np.float32("nan")),
            ("tensor<2x?xi32>", "[[1,2],\n[3,4e1]]", np.int32([[1, 2], [3, 40]])),
            ("tensor<2xi64>", f"[{2**63 - 1}, {-(2**63)}]", [2**63 - 1, -(2**63)]),
            ("tensor<3xi1>", "[true, False, 1]", [True, False, True]),
            ("tensor<?xcomplex<f64>>", "[2j, 1e-1-2j, (1+1e+2j), 3]", [2j, 0.1 - 2j, 1 + 100j, 3]),
            ("tensor<?x?xf64>", "[[], []]", np.empty((2, 0))),
        ]
    )
    refused = {"": "expected a number", "[1 2]": "'1 2'", "1,2": "a list is written"}
    refused |= {"[1,,2]": "expected a number", "[1,2": "expected ',' or ']'"}
    refused |= {"[[1],[2,3]]": "ragged", "[1e999]": "1e999", "[" * 50_000: "rank"}
    for literal, pattern in refused.items():
        check_refused("tensor<?xf64>", literal, pattern)


def test_printing():
    np.save("long.npy", np.arange(2000))
    types = ["f32", "bf16", "tensor<2x2xi8>", "tensor<?xi1>", "complex<f32>", "tensor<?xi64>"]
    inputs = ["0.1", "0.1", "[[1,-20],[3,4]]", "[]", "1-0.5j", "long.npy"]
    assert succeeds(*identity(*types), *map(as_flag, inputs)).splitlines() == [
        "result 0: f32 = 0.1",
        "result 1: bf16 = 0.1",
        "result 2: tensor<2x2xi8> =",
        "[[  1, -20],",
        " [  3,   4]]",
        "result 3: tensor<0xi1> = []",
        "result 4: complex<f32> = 1-0.5j",
        "result 5: tensor<2000xi64> = [0, 1, 2, ..., 1997, 1998, 1999]",
    ]


def test_output_directory():
    folder = Path("new/100% é/deeper")
    succeeds(*identity("f64"), "--input=1", f"--output-dir={folder}/")
    write(folder / "notes.txt", "kept")
    # A run may read the files that it replaces.
    inputs = ["--input=2", f"--input={folder}/0.npy"]
    succeeds(*identity("f64", "f64"), *inputs, f"--output-dir={folder}")
    assert sorted(path.name for path in folder.iterdir()) == ["0.npy", "1.npy", "notes.txt"]
    assert [np.load(folder / f"{i}.npy") for i in range(2)] == [2, 1]


run_tests(globals())
