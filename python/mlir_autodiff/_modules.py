# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Reading and transforming modules."""

import os
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

from numpy.typing import NDArray

from ._arrays import Memory
from ._errors import CompileError, CompileWarning
from ._forks import delaying_forks
from ._library import String, StringCallback, WeightCallback, c


@runtime_checkable
class Module(Protocol):
    """An `mlir.ir.Module`, from any build of MLIR's Python bindings."""

    @property
    def operation(self) -> Any: ...


Source: TypeAlias = str | bytes | os.PathLike[str] | Module
"""A module's text, its bytecode, the path of either, or the module itself."""

T = TypeVar("T")


def read(source: Source) -> tuple[str | bytes, str]:
    """The text or bytecode of a module, and its name in diagnostics."""
    if isinstance(source, str) and source.endswith((".mlir", ".mlirbc")) and "\n" not in source:
        source = Path(source)
    if isinstance(source, os.PathLike):
        return Path(source).read_bytes(), os.fspath(source)
    if isinstance(source, Module):
        # The bindings may come from another version of MLIR, whose text is the most portable form.
        return source.operation.get_asm(enable_debug_info=True), "<module>"
    if not isinstance(source, str | bytes):
        raise TypeError(
            f"a module is text, bytecode, a path or an mlir.ir.Module, not {type(source).__name__}"
        )
    return source, "<module>"


def warn(message: str) -> None:
    """Attributes the warning to the nearest caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, CompileWarning, stacklevel=level)


def with_module(contents: str | bytes, name: str, action: Callable[[int], T | None]) -> T:
    """What `action` makes of the parsed module. If that is None, the diagnostics are raised."""
    said = bytearray()
    listen = StringCallback(lambda text, _: said.extend(text.read()))
    with delaying_forks():
        handle = c.mlirAutodiffSourceCreate(String.of(contents), String.of(name), listen, None)
        try:
            module = c.mlirAutodiffSourceGetModule(handle)
            result = action(module) if module else None
        finally:
            c.mlirAutodiffSourceDestroy(handle)
    diagnostics = said.decode(errors="replace").rstrip()
    if result is None:
        raise CompileError(diagnostics)
    if diagnostics:
        warn(diagnostics)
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

    return with_module(*read(source), run)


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

    return with_module(*read(source), run), weights
