# RUN: %python %s
"""Sparse arguments and results: files, structure from outside, and sizes that need threads."""

import bz2
import gzip
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
from commands import refuses, run_tests, succeeds, write
from formats import COO, CSC, CSR, encoding
from harness import assert_close, expect, expect_error, invoke, run
from scipy import io, sparse

RUN = "autodiff-run"
MATRIX = np.array([[0, 2, 0], [2, 0, -1], [0, -1, 5.0]])


def identity(form=CSR, element="f64", rank=2):
    tensor = f"tensor<{'?x' * rank}{element}{form and f', {form}'}>"
    return f"func.func @f(%a: {tensor}) -> {tensor} {{\n return %a : {tensor}\n}}"


def read(name, form=CSR, element="f64"):
    succeeds(RUN, write("f.mlir", identity(form, element)), f"--input={name}", "--output-dir=out")
    return sparse.load_npz("out/0.npz").toarray() if form else np.load("out/0.npy")


def test_scipy_files():
    for kind in sparse.csr_array, sparse.csc_matrix, sparse.coo_array:
        for compressed, form in (True, CSR), (False, COO), (True, CSC), (True, ""):
            sparse.save_npz("a.npz", kind(MATRIX[:2].astype("f4")), compressed)
            assert_close(read("a.npz", form), MATRIX[:2])
    assert_close(read("[[0, 1], [2, 0]]"), np.array([[0, 1], [2, 0.0]]))
    cube = sparse.coo_array(MATRIX[:, None] * [[1], [0]])
    for levels in "dense, j : dense, k : compressed", "dense, j : compressed, k : dense":
        for (result,) in run(
            identity(encoding(f"i : {levels}", "i, j, k"), rank=3), [cube]
        ).values():
            assert_close(result.toarray(), cube.toarray())


def test_matrix_market():
    skew = np.triu(MATRIX, 1) - np.tril(MATRIX, -1)
    for matrix in MATRIX[:2], MATRIX, skew, MATRIX.astype(int), MATRIX + 1j * skew:
        for written in matrix, sparse.coo_array(matrix):
            io.mmwrite("a.mtx", written)
            assert_close(read("a.mtx", element="complex<f64>"), matrix + 0j)
    loose = "%%matrixmarket MATRIX Coordinate Real General\r\n% a\r\n\r\n1\t2 3\r\n1 2 1.5D+01\r\n1 1 2.5-1\r\n1 2 1"
    assert_close(read(write("a.mtx", loose)), np.array([[0.25, 16]]))
    pattern = "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n"
    assert_close(read(write("a.mtx", pattern)), np.array([[0, 1], [1, 0.0]]))


def test_matrix_market_as_scipy_reads_it():
    banner = "%%MatrixMarket matrix coordinate real general"
    for text in [
        f"{banner[1:]}\n1 2 1\n1 1 2\n",
        f"{banner} from a survey\n1 2 1\n1 1 2\n",
        f"{banner}\n1 4 4\n1 1 1e-400\n1 2 -1e-99999999999999999999\n1 3 4e-324\n1 4 0.{'0' * 400}1\n",
        f"{banner.replace('real', 'pattern')}\n1 2 1\n1 2 0.5\n",
    ]:
        assert read(write("a.mtx", text)).tolist() == io.mmread("a.mtx").toarray().tolist(), text


def test_compressed_files():
    # The text is several times what the reader decompresses in a step.
    matrix = np.arange(400.0 * 400).reshape(400, 400) / 7
    io.mmwrite("a.mtx", matrix)
    text = Path("a.mtx").read_bytes()
    np.save("a.npy", MATRIX)
    for module in gzip, bz2:
        pack = partial(module.compress, compresslevel=1)
        assert np.array_equal(read(write("a", pack(text[:99]) + pack(text[99:]) + bytes(5))), matrix)
        small = pack(Path("a.npy").read_bytes())
        assert_close(read(write("a", small)), MATRIX)
        write("f.mlir", identity())
        for pattern, contents in ("truncated", small[:-5]), ("damaged", small[:20] + bytes(9) + small[29:]), ("damaged", small + b"junk"), ("it is empty", pack(b"")):
            refuses(pattern, RUN, "f.mlir", f"--input={write('a', contents)}")
    with tarfile.open("a.tar.gz", "w:gz") as archive:
        archive.add("a.npy")
    refuses("tar archive; unpack it", RUN, "f.mlir", "--input=a.tar.gz")


def test_bad_files():
    def refused(pattern, name):
        refuses(pattern, RUN, "f.mlir", f"--input={name}", "--output-dir=out")

    write("f.mlir", identity())
    header = "%%MatrixMarket matrix coordinate real general\n"
    refused(
        r"line 3: the place \(3, 1\) is out of range", write("a.mtx", header + "2 2 1\n3 1 1\n")
    )
    refused("truncated after 1 of 2", write("a.mtx", header + "2 2 2\n1 1 1\n"))
    refused("line 3: expected a number", write("a.mtx", header + "2 2 1\n1 1 one\n"))
    refused("a double can hold", write("a.mtx", header + "2 2 1\n1 1 1e400\n"))
    refused("more than the 0 entries", write("a.mtx", header + "2 2 0\n1 1 1\n"))
    sparse.save_npz("a.npz", sparse.csr_array(MATRIX))
    whole = Path("a.npz").read_bytes()
    refused("truncated", write("b.npz", whole[:-30]))
    refused("damaged", write("b.npz", whole[:80] + bytes(8) + whole[88:]))
    parts = dict(np.load("a.npz"))
    for pattern, change in [
        ("indptr should rise", {"indptr": [0, 3, 1, 5]}),
        ("index 7 of entry 0 is out of range", {"indices": [7, 0, 2, 1, 2]}),
        ("'indices' has length 1", {"indices": [0]}),
        ("format is 'dia'", {"format": "dia"}),
    ]:
        np.savez("b.npz", **parts | change)
        refused(pattern, "b.npz")
    blocks = {"format": "bsr", "shape": [2, 4], "data": np.ones((1, 2, 2)), "indptr": [0, 1], "indices": [1]}
    for pattern, change in ("2 x 2 do not tile", {"shape": [3, 4]}), ("block column 2", {"indices": [2]}):
        np.savez("b.npz", **blocks | change)
        refused(pattern, "b.npz")
    np.savez("b.npz", MATRIX)
    refused("not one from scipy.sparse.save_npz", "b.npz")


def test_bad_structure():
    vectors, shape = "tensor<?xi32>, tensor<?xi32>, tensor<?xf64>", "tensor<2xi64>"
    source = f"""func.func @f(%p: tensor<?xi32>, %i: tensor<?xi32>, %v: tensor<?xf64>, %s: {shape}) -> tensor<?x?xf64> {{
      %a = autodiff.make_csr %p, %i, %v, %s : {vectors}, {shape} -> tensor<?x?xf64, {CSR}>
      %r = autodiff.sparse_to_dense %a : tensor<?x?xf64, {CSR}>
      return %r : tensor<?x?xf64>
    }}"""
    good = [[0, 3, 3], [2, 0, 2], [1, 2, 3], [2, 3]]
    expect(source, good, [np.array([[2, 0, 4], [0, 0, 0.0]])])
    for position, value, pattern in [
        (0, [0, 3], "indptr has 2 entries, but there are 2 rows"),
        (0, [1, 3, 3], "indptr starts at 1"),
        (0, [0, 9, 3], "indptr decreases after position 1"),
        (0, [0, 2, 2], "indptr ends at 2, but there are 3 indices"),
        (1, [2, 3, 0], "index 3 is out of range for axis 1"),
        (1, [2, -1, 0], "index -1 is out of range"),
        (2, [1, 2], r"the values: expected shape \[3\], but got \[2\]"),
        (3, [2, -3], "negative extent"),
    ]:
        expect_error(
            source, [*good[:position], value, *good[position + 1 :]], pattern, at="make_csr"
        )


def test_gradient_keeps_the_pattern_of_skewed_rows():
    rng, size = np.random.default_rng(5), 3000
    rows = (size * rng.random(80_000) ** 4).astype(int)
    a = sparse.coo_array(
        (rng.normal(size=rows.size), (rows, rng.integers(size, size=rows.size))), (size, size)
    )
    canonical, x = a.tocsr(), rng.normal(size=(size, 19))
    y, (rows, columns) = canonical @ x, canonical.tocoo().coords
    for form in CSR, COO:
        matrix = f"tensor<{size}x{size}xf64, {form}>"
        source = f"""func.func @f(%a: {matrix}, %x: tensor<?x?xf64>) -> tensor<f64> {{
          %y = autodiff.sparse_matmul %a, %x : {matrix}, tensor<?x?xf64>
          %s = autodiff.square %y : tensor<{size}x?xf64>
          %r = autodiff.reduce_sum %s : tensor<{size}x?xf64>
          return %r : tensor<f64>
        }}"""
        for _, da, dx in run(source, [a, x], ["--grad"]).values():
            assert_close(dx, 2 * canonical.T @ y)
            assert_close(np.array(da.tocoo().coords), np.array([rows, columns]))
            assert_close(da.data, 2 * (y[rows] * x[columns]).sum(1))
        one, three = (invoke(source, [a, x], ["--grad", f"--threads={n}"])[1][2] for n in (1, 3))
        assert one.tobytes() == three.tobytes()


def test_products_with_a_vector_on_skewed_rows():
    rng, size = np.random.default_rng(6), 3000
    rows = (size * rng.random(80_000) ** 12).astype(int)
    a = sparse.coo_array(
        (rng.normal(size=rows.size), (rows, rng.integers(size, size=rows.size))), (size, size)
    )
    canonical, x = a.tocsr(), rng.normal(size=size)
    assert {0, 1, 16, 17} < set(np.diff(canonical.indptr))
    y, (rows, columns) = canonical @ x, canonical.tocoo().coords
    for form in CSR, COO:
        matrix = f"tensor<?x?xf64, {form}>"
        source = f"""func.func @f(%a: {matrix}, %x: tensor<?xf64>) -> tensor<f64> {{
          %y = autodiff.sparse_matmul %a, %x : {matrix}, tensor<?xf64>
          %s = autodiff.square %y : tensor<?xf64>
          %r = autodiff.reduce_sum %s : tensor<?xf64>
          return %r : tensor<f64>
        }}"""
        for loss, da, dx in run(source, [a, x], ["--grad"]).values():
            assert_close(loss, y @ y)
            assert_close(dx, 2 * canonical.T @ y)
            assert_close(da.data, 2 * y[rows] * x[columns])
        one, three = (invoke(source, [a, x], ["--grad", f"--threads={n}"])[1][2] for n in (1, 3))
        assert one.tobytes() == three.tobytes()


def test_requests_on_sparse_values():
    matrix = f"tensor<2x2xf64, {CSR}>"
    source = f"""func.func @g(%a: {matrix}, %n: index) -> {matrix} {{
      %c1 = arith.constant 1 : index
      %ends = arith.cmpi slt, %n, %c1 : index
      %r = scf.if %ends -> {matrix} {{
        scf.yield %a : {matrix}
      }} else {{
        %m = arith.subi %n, %c1 : index
        %b = arith.mulf %a, %a : {matrix}
        %c = func.call @g(%b, %m) : ({matrix}, index) -> {matrix}
        scf.yield %c : {matrix}
      }}
      return %r : {matrix}
    }}
    func.func @main(%a: {matrix}, %n: index, %d: {matrix}) -> ({matrix}, {matrix}) {{
      %v:2 = autodiff.vjp @g(%a, %n, %d), wrt = [0] : ({matrix}, index, {matrix}) -> ({matrix}, {matrix})
      %j:2 = autodiff.jvp @g(%a, %n, %d), wrt = [0] : ({matrix}, index, {matrix}) -> ({matrix}, {matrix})
      return %v#1, %j#1 : {matrix}, {matrix}
    }}"""
    # The seed has another pattern, and the argument a stored zero.
    a, seed = (
        sparse.csr_array(([2.0, 3, 0], [0, 1, 1], [0, 2, 3])),
        sparse.csr_array([[1, 0], [7, 1.0]]),
    )
    for results in run(source, [a, 2, seed]).values():
        for result in results:
            assert_close(result.data, np.array([32, 0, 0.0]))
    inputs = ["--input=[[2, 3], [0, 1]]", "--input=2", "--entry=g"]
    assert "agrees" in succeeds(RUN, write("g.mlir", source), *inputs, "--check-grad")
    assert "3 stored\n  [0, 0] 16\n" in succeeds(RUN, "g.mlir", *inputs)


run_tests(globals())
