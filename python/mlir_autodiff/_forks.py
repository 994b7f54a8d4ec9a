# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Makes `os.fork` wait for the compiler, whose locks a child would otherwise find held for ever.

The library cannot do that itself: the thread that forks holds the GIL, which the compiler needs
for its diagnostics.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# A fork holds this throughout, and a thread passes it on its way into the compiler.
gate = threading.RLock()
# Each thread that is in the compiler, with a lock that it holds until it leaves.
compiling: dict[int, threading.Lock] = {}


@contextmanager
def delaying_forks() -> Iterator[None]:
    thread = threading.get_ident()
    # A signal handler or a finalizer may compile within a compilation.
    if thread in compiling:
        yield
        return
    with (lock := threading.Lock()):
        try:
            with gate:
                compiling[thread] = lock
            yield
        finally:
            compiling.pop(thread, None)


def wait_for_compilers() -> None:
    gate.acquire()
    for thread, lock in compiling.copy().items():
        if thread != threading.get_ident():
            with lock:
                pass


def open_gate() -> None:
    gate.release()


def renew_gate() -> None:
    """Threads that the child does not have may be waiting at the old one."""
    global gate
    gate = threading.RLock()


os.register_at_fork(before=wait_for_compilers, after_in_parent=open_gate, after_in_child=renew_gate)
