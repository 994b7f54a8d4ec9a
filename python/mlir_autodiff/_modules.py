# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Reading and transforming modules."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from numpy.typing import NDArray

from ._arrays import Memory
from ._errors import CompileError, CompileWarning
from ._library import String, StringCallback, WeightCallback, c

Source: TypeAlias = str | bytes | os.PathLike[str]
"""A module's text, its bytecode, or the path of either."""

T = TypeVar("T")


def with_module(source: Source, action: Callable[[int], T | None]) -> T:
    """What `action` makes of the parsed module. If that is None, the diagnostics are raised."""
    if isinstance(source, str) and source.endswith((".mlir", ".mlirbc")) and "\n" not in source:
        source = Path(source)
    name = "<module>"
    if isinstance(source, os.PathLike):
        name, source = os.fspath(source), Path(source).read_bytes()
    if not isinstance(source, str | bytes):
        raise TypeError(f"a module is text, bytecode or a path, not {type(source).__name__}")

    said = bytearray()
    listen = StringCallback(lambda text, _: said.extend(text.read()))
    handle = c.mlirAutodiffSourceCreate(String.of(source), String.of(name), listen, None)
    try:
        module = c.mlirAutodiffSourceGetModule(handle)
        result = action(module) if module else None
    finally:
        c.mlirAutodiffSourceDestroy(handle)
    diagnostics = said.decode(errors="replace").rstrip()
    if result is None:
        raise CompileError(diagnostics)
    if diagnostics:
        warnings.warn(diagnostics, CompileWarning, stacklevel=4)
    return result


def write(module: int, as_bytecode: bool) -> bytes:
    pieces: list[bytes] = []
    collect = StringCallback(lambda piece, _: pieces.append(piece.read()))
    c.mlirAutodiffWriteModule(module, as_bytecode, collect, None)
    return b"".join(pieces)


def transform(source: Source, passes: str) -> str:
    """The text of the module after `passes`, such as `autodiff-reverse{entry=f},cse`."""

    def run(module: int) -> str | None:
        succeeded = c.mlirAutodiffRunPipeline(module, String.of(passes))
        return write(module, as_bytecode=False).decode() if succeeded else None

    return with_module(source, run)


def lift_constants(source: Source, filter: str = "") -> tuple[bytes, dict[str, NDArray[Any]]]:
    """A module that takes its named weights as last arguments, and their values in that order.

    `filter` is a regular expression for their names. Without it, all that are differentiable.
    """
    weights: dict[str, NDArray[Any]] = {}

    def keep(name: String, value: Any, _: object) -> None:
        weights[name.read().decode(errors="replace")] = Memory(value[0]).view().copy()

    def run(module: int) -> bytes | None:
        succeeded = c.mlirAutodiffLiftConstants(
            module, String.of(filter), WeightCallback(keep), None
        )
        return write(module, as_bytecode=True) if succeeded else None

    return with_module(source, run), weights
