# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times the output of --convert-autodiff-to-linalg in LLVM's own tools, and in IREE."""

import importlib
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from measure import BenchmarkError, Measurement
from workloads import Array, Workload

DOCS = Path(__file__).resolve().parents[2] / "docs" / "backends.md"
FREEING = "--buffer-deallocation-pipeline --optimize-allocation-liveness"
ELEMENTS = {"float32": "f32", "float64": "f64", "int32": "i32", "int64": "i64"}


def pipe(command: Sequence[str | Path], text: str) -> str:
    llvm = Path(shutil.which("llvm-config-22") or "").resolve().parent
    environment = os.environ | {"PATH": f"{llvm}:{os.environ['PATH']}"}
    process = subprocess.run(
        command, input=text, capture_output=True, text=True, env=environment, check=False
    )
    if process.returncode != 0:
        raise BenchmarkError(f"{command[0]} failed:\n{process.stderr[:3000]}")
    return process.stdout


def read_script(name: str) -> str:
    """One of the commands that the docs give for LLVM's tools."""
    return DOCS.read_text().split(f"# {name}\n")[1].split("```")[0]


def export(optimizer: Path, workload: Workload, options: str = "") -> tuple[str, str]:
    """The exported module, and the name of its function that gives the loss and gradients."""
    source = workload.source()
    entry = re.findall(r"func\.func @(\w+)", source)[-1]
    reverse = f"--autodiff-reverse=entry={entry} wrt={','.join(map(str, workload.wrt))}"
    # Only the gradient is wanted.
    gradient = pipe([optimizer, reverse], source)
    gradient = gradient.replace(f"func.func @{entry}(", f"func.func private @{entry}(")
    passes = ["--symbol-dce", f"--convert-autodiff-to-linalg={options}"]
    return pipe([optimizer, *passes], gradient), f"{entry}_grad"


def build_driver(module: str, entry: str, arrays: Sequence[Array], count: int, folder: Path) -> str:
    """Adds `@driver`, which reads the first `count` arrays from files, and writes the others."""
    signature = re.findall(rf"@{entry}\((.*?)\) -> \((.*?)\) \{{", module)[0]
    types = re.findall(r"tensor<\S*?>", " ".join(signature))
    helpers = [
        "func.func private @open(index, i32) -> i32",
        "func.func private @read(i32, index, index) -> index",
        "func.func private @write(i32, index, index) -> index",
        "func.func private @rtclock() -> f64",
        "func.func private @printF64(f64)",
    ]
    before, after = [], []
    for i, (array, tensor) in enumerate(zip(arrays, types, strict=True)):
        shape = f"<{''.join(f'{n}x' for n in array.shape)}{ELEMENTS[array.dtype.name]}>"
        path = os.fsencode(folder / str(i)) + b"\0"
        text = f"memref<{len(path)}xi8>"
        helpers.append(f"""
            memref.global "private" constant @path{i} : {text} = dense<"0x{path.hex()}">
            func.func private @move{i}(%x: memref{shape}) attributes {{no_inline}} {{
              %path = memref.get_global @path{i} : {text}
              %name = memref.extract_aligned_pointer_as_index %path : {text} -> index
              %mode = arith.constant {os.O_RDWR} : i32
              %file = call @open(%name, %mode) : (index, i32) -> i32
              %data = memref.extract_aligned_pointer_as_index %x : memref{shape} -> index
              %size = arith.constant {array.nbytes} : index
              %done = call @{"read" if i < count else "write"}(%file, %data, %size)
                  : (i32, index, index) -> index
              return
            }}""")
        move = f"call @move{i}(%b{i}) : (memref{shape}) -> ()"
        if i < count:
            before.append(f"""%b{i} = memref.alloc() : memref{shape}
                {move}
                %t{i} = bufferization.to_tensor %b{i} restrict writable
                    : memref{shape} to tensor{shape}
                %v{i} = tensor.cast %t{i} : tensor{shape} to {tensor}""")
        else:
            after.append(f"""%t{i} = tensor.cast %v{i} : {tensor} to tensor{shape}
                %b{i} = bufferization.to_buffer %t{i} read_only : tensor{shape} to memref{shape}
                {move}""")
    names = [f"%v{i}" for i in range(len(arrays))]
    call = f"""%start = call @rtclock() : () -> f64
        {", ".join(names[count:])} = call @{entry}({", ".join(names[:count])})
            : ({", ".join(types[:count])}) -> ({", ".join(types[count:])})
        %end = call @rtclock() : () -> f64
        %seconds = arith.subf %end, %start : f64
        call @printF64(%seconds) : (f64) -> ()"""
    driver = ["func.func @driver() {", *before, call, *after, "return", "}"]
    return "\n".join([module[: module.rindex("}")], *helpers, *driver, "}"])


def measure_stock(
    optimizer: Path, workload: Workload, like: Sequence[Array], frees: bool
) -> Measurement:
    """One call under mlir-runner. `like` gives the types of the results."""
    inputs, (module, entry) = workload.inputs(), export(optimizer, workload)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for i, array in enumerate([*inputs, *map(np.zeros_like, like)]):
            array.tofile(folder / str(i))
        text = build_driver(module, entry, [*inputs, *like], len(inputs), folder)
        start = time.perf_counter()
        if "sparse_tensor" in text:
            text = pipe(["sh", "-c", read_script("sparsify.sh")], text)
        lowering = read_script("lower.sh")
        text = pipe(["sh", "-c", lowering if frees else lowering.replace(FREEING, "")], text)
        utilities = pipe(["llvm-config", "--libdir"], "").strip() + "/libmlir_c_runner_utils.so"
        flags = ["-O3", "-e", "driver", "--entry-point-result=void", f"--shared-libs={utilities}"]
        call_ms = 1000 * float(pipe(["mlir-runner", *flags], text))
        results = [
            np.fromfile(folder / str(len(inputs) + i), array.dtype).reshape(array.shape)
            for i, array in enumerate(like)
        ]
    return Measurement(results, 1000 * (time.perf_counter() - start) - call_ms, call_ms, 0)


def is_dense_single(workload: Workload) -> bool:
    """Whether IREE can run it. It has no sparse tensors, and few functions of `f64`."""
    return not re.search("f64>|sparse_tensor", workload.source())


def measure_iree(optimizer: Path, workload: Workload, calls: int) -> Measurement:
    compiler, runtime = map(importlib.import_module, ["iree.compiler", "iree.runtime"])
    module, entry = export(
        optimizer, workload, "checks=false expand-math sort-scatters sparse-arrays"
    )
    start = time.perf_counter()
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-input-demote-f64-to-f32=false"]
    try:
        binary = compiler.compile_str(module, target_backends=["llvm-cpu"], extra_args=flags)
    except compiler.CompilerToolError as error:
        raise BenchmarkError(f"IREE failed:\n{str(error)[:3000]}") from None
    compile_ms = 1000 * (time.perf_counter() - start)
    function = runtime.load_vm_flatbuffer(binary, driver="local-task")[entry]
    device = runtime.get_device("local-task")
    inputs = [runtime.asdevicearray(device, array) for array in workload.inputs()]
    times = []
    for _ in range(1 + calls):
        start = time.perf_counter()
        results = function(*inputs)
        times.append(1000 * (time.perf_counter() - start))
    arrays = [np.array(result.to_host()) for result in results]
    return Measurement(arrays, compile_ms, statistics.median(times[1:]), 0)
