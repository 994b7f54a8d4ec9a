"""Runs MLIR text through autodiff-run, in every configuration, and checks what comes back.

A test is a Python file that starts with `# RUN: %python %s`:

    expect(source, [x, 2.5], [x * 2.5])
    expect_error(source, [x, short], "shapes .* differ", at="autodiff.add")

For many small functions, and for gradients against finite differences, see `batch.py`.
"""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

# Every executed test runs in each of these.
CONFIGURATIONS = {"tuned": [], "-O0": ["-O0"], "emulated GPU": ["--target=cuda-emulated"]}
# With "run", a real GPU is among them, and with "only" it is the only one. With "emulated", the emulator
# is the only one. With "assemble", ptxas must accept the kernels of each.
GPU = os.environ.get("AUTODIFF_TEST_GPU")
GPU_TARGET = "cuda" if GPU in ("run", "only") else "cuda-emulated"
GPU_ALONE = GPU in ("only", "emulated")
if GPU_ALONE:
    CONFIGURATIONS.clear()
CONFIGURATIONS["GPU" if GPU_TARGET == "cuda" else "emulated GPU"] = [f"--target={GPU_TARGET}"]
if os.environ.get("AUTODIFF_TEST_BACKEND") == "upstream":
    CONFIGURATIONS = {name: [*flags, "--backend=upstream"] for name, flags in CONFIGURATIONS.items() if name != "-O0"}

# Relative error allowed by default, by MLIR's name of the real element type.
TOLERANCES = {"f64": 1e-11, "f32": 2e-5, "f16": 4e-3, "bf16": 3e-2}

# Under AddressSanitizer no memory is reused, and the address space cannot be limited.
SANITIZED = "ASAN_OPTIONS" in os.environ

SOURCE_NAME = "test.mlir"


class RunError(AssertionError):
    """autodiff-run failed where it should have succeeded."""


def invoke(source, inputs=(), flags=()):
    """Runs autodiff-run once. Returns the finished process and the arrays that it wrote."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / SOURCE_NAME).write_text(source)
        command = ["autodiff-run", SOURCE_NAME, "--output-dir=out", *flags]
        for i, value in enumerate(inputs):
            name = f"in{i}.npz" if sparse.issparse(value) else f"in{i}.npy"
            (sparse.save_npz if sparse.issparse(value) else np.save)(folder / name, value)
            command.append(f"--input={name}")
        process = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        files = sorted(folder.glob("out/*"), key=lambda file: int(file.stem))
        return process, [(sparse.load_npz if f.suffix == ".npz" else np.load)(f) for f in files]


def assemble(source, flags=()):
    """Requires ptxas to accept the kernels for sm_80 and sm_90. Returns what it says of them."""
    ptxas, report = Path(os.environ["CUDA_HOME"], "bin", "ptxas"), ""
    with tempfile.TemporaryDirectory() as folder:
        commands = [["autodiff-compile", "-", "--emit=ptx", "-o", "a.ptx", *flags]]
        for command in commands + [[ptxas, "-v", f"-arch={chip}", "a.ptx"] for chip in ("sm_80", "sm_90")]:
            process = subprocess.run(command, input=source, cwd=folder, capture_output=True, text=True, check=False)
            assert process.returncode == 0, process.stderr
            report += process.stderr
    return report


def run(source, inputs=(), flags=()):
    """Returns the entry's results in each configuration, by the configuration's name."""
    results = {}
    for name, configuration in CONFIGURATIONS.items():
        process, results[name] = invoke(source, inputs, [*configuration, *flags])
        if process.returncode != 0:
            raise RunError(f"{name}: exit status {process.returncode}\n{process.stderr[:3000]}")
    if GPU == "assemble":
        assemble(source, [f for f in flags if f.startswith(("--entry", "--grad", "--wrt"))])
    return results


def assert_close(got, want, rtol=None, atol=None, what="the result"):
    """Requires equal shapes and kinds, and |got - want| <= rtol * |want| + atol.

    `rtol` defaults to that of `got`'s type, and `atol` to a tenth of `rtol` times the largest
    finite |want|. Integers, infinities and NaNs must match exactly.
    """
    got, want = np.asarray(got), np.asarray(want)
    assert got.shape == want.shape, f"{what} has shape {got.shape}, expected {want.shape}"
    if got.dtype.kind in "fc":
        if rtol is None:
            rtol = TOLERANCES[f"f{np.finfo(got.dtype).bits}"]
        if atol is None:
            atol = 0.1 * rtol * float(np.abs(want[np.isfinite(want)]).max(initial=0))
        wide = np.result_type(got, want, np.float64)
        with np.errstate(over="ignore"):
            # What the type cannot hold is expected to overflow or underflow.
            rounded = want.astype(np.result_type(got, np.complex64) if np.iscomplexobj(want) else got.dtype)
        want = np.where(np.isinf(rounded) | (rounded == 0), rounded, want)
        close = np.isclose(got.astype(wide), want.astype(wide), rtol, atol, equal_nan=True)
    else:
        assert want.dtype.kind not in "fc" or not want.size, f"{what} is {got.dtype}"
        close = np.asarray(got == want)
    if not close.all():
        at = tuple(int(i) for i in np.argwhere(~close)[0])
        raise AssertionError(
            f"{what} at {list(at)} is {got[at]}, expected {want[at]}"
            f" ({np.count_nonzero(~close)} of {close.size} elements differ)"
        )


def assert_all_close(results, expected, rtol=None, atol=None, what="result"):
    """`assert_close` for each result. An expectation of None skips its result."""
    assert len(results) == len(expected), f"{len(results)} results, expected {len(expected)}"
    for i, (got, want) in enumerate(zip(results, expected, strict=True)):
        if want is not None:
            assert_close(got, want, rtol, atol, f"{what} {i}")


def expect(source, inputs, expected, rtol=None, atol=None, flags=()):
    """Requires the entry to return `expected`, a list with one array for each result."""
    for name, results in run(source, inputs, flags).items():
        assert_all_close(results, expected, rtol, atol, f"{name}: result")


def assert_refused(process, pattern):
    """Requires exit status 1 and a first line that is an error matching `pattern`. Returns it."""
    assert process.returncode == 1, f"exit status {process.returncode}\n{process.stderr}"
    first = re.sub(r"==\d+==WARNING: AddressSanitizer failed to allocate.*\n", "", process.stderr).partition("\n")[0]
    assert "error:" in first and re.search(pattern, first), f"/{pattern}/ is not in: {first}"
    return first


def expect_error(source, inputs, pattern, at="", flags=()):
    """Requires an error that matches `pattern`, located on a source line that contains `at`."""
    for name, configuration in CONFIGURATIONS.items():
        process, results = invoke(source, inputs, [*configuration, *flags])
        first = assert_refused(process, pattern)
        assert not results, f"{name}: a failed run left output files"
        place = re.match(rf"{SOURCE_NAME}:(\d+):\d+: error: ", first)
        assert place, f"{name}: the error has no location: {first}"
        line = source.splitlines()[int(place[1]) - 1]
        assert at in line, f"{name}: the error is at `{line.strip()}`, expected at `{at}`"
