"""Compiles loops over one op with --ad-expand-math and upstream's lowerings alone."""

import ctypes
import platform
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DTYPES = {"f16": np.float16, "f32": np.float32, "f64": np.float64, "i1": np.bool_}
DTYPES |= {"i8": np.int8, "i32": np.int32, "i64": np.int64}

LOWERING = [
    "--convert-scf-to-cf",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]


@dataclass(frozen=True)
class Target:
    name: str
    tuned: bool
    cpu: str

    @property
    def bits(self):
        """The width of a vector register."""
        return {"x86-64-v4": 512, "x86-64-v3": 256}.get(self.cpu, 128)


def get_targets():
    """Those that this processor can run, the best first."""
    if platform.machine() != "x86_64":
        return [Target("native", True, "native"), Target("libm", False, "native")]
    flags = Path("/proc/cpuinfo").read_text().split()
    return [
        *([Target("avx512", True, "x86-64-v4")] if "avx512vl" in flags else []),
        *([Target("avx2", True, "x86-64-v3")] if "avx2" in flags else []),
        Target("sse2", True, "x86-64"),
        Target("libm", False, "x86-64"),
    ]


@dataclass(frozen=True)
class Map:
    """`body` makes `%r` from `%x0`, `%x1`, ... In it, `<T>` is T in `lanes` lanes (0: scalar)."""

    body: str
    operands: tuple[str, ...]
    result: str
    lanes: int

    def define(self, name):
        def widen(element):
            return f"vector<{self.lanes}x{element}>" if self.lanes else element

        def address(i, element):
            return f"%a{i} = llvm.getelementptr %p{i}[%i] : (!llvm.ptr, i64) -> !llvm.ptr, {element}"

        lines = []
        for i, element in enumerate(self.operands):
            load = f"%x{i} = llvm.load %a{i} {{alignment = 1}} : !llvm.ptr -> {widen(element)}"
            lines += [address(i, element), load]
        body = self.body
        for element in [*DTYPES, "bf16"]:
            body = body.replace(f"<{element}>", widen(element))
        last = len(self.operands)
        lines += [body, address(last, self.result)]
        lines.append(f"llvm.store %r, %a{last} {{alignment = 1}} : {widen(self.result)}, !llvm.ptr")
        pointers = "".join(f"%p{i}: !llvm.ptr, " for i in range(last + 1))
        return "\n".join([
            f"func.func @{name}({pointers}%count: i64) {{",
            "%zero = arith.constant 0 : i64",
            f"%step = arith.constant {max(self.lanes, 1)} : i64",
            "scf.for %i = %zero to %count step %step : i64 {",
            *lines,
            "}\nreturn\n}",
        ])  # fmt: skip


def pointers(arrays):
    return [ctypes.c_void_p(array.ctypes.data) for array in arrays]


def load_library(arguments, source=None):
    with tempfile.TemporaryDirectory() as folder:
        command = ["clang", "-shared", "-fPIC", "-w", "-o", f"{folder}/maps.so", *arguments, "-lm"]
        subprocess.run(command, input=source, check=True)
        return ctypes.CDLL(f"{folder}/maps.so")


class Compiled:
    def __init__(self, maps, target):
        self.names = {each: f"map{i}" for i, each in enumerate(dict.fromkeys(maps))}
        text = "\n".join(each.define(name) for each, name in self.names.items()).encode()
        expand = [f"--ad-set-target=cpu={target.cpu}", f"--ad-expand-math=tuned={target.tuned}"]
        for command in ["autodiff-opt", *expand, *LOWERING], ["mlir-translate", "--mlir-to-llvmir"]:
            text = subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout
        flags = [f"-march={target.cpu}", "-O1" if target.tuned else "-O0"]
        self.library = load_library([*flags, "-x", "ir", "-"], text)

    def bind(self, each, *operands):
        """A function that runs the map, and the array that it fills."""
        count = len(operands[0])
        padded = count + -count % max(each.lanes, 1)
        arrays = [
            np.resize(np.asarray(x, DTYPES[element]), padded)
            for x, element in zip(operands, each.operands, strict=True)
        ]
        arrays.append(np.empty(padded, DTYPES[each.result]))
        function = getattr(self.library, self.names[each])
        return lambda: function(*pointers(arrays), ctypes.c_int64(padded)), arrays[-1][:count]

    def apply(self, each, *operands):
        run, result = self.bind(each, *operands)
        run()
        return result


def same_bits(x, y):
    """Elementwise. All NaNs count as one."""
    return ((x == y) & (np.signbit(x) == np.signbit(y))) | (np.isnan(x) & np.isnan(y))
