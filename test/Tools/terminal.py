# RUN: %python %s %source/CMakeLists.txt
"""The version, and the progress of a long compile."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path

import mlir_autodiff
from commands import run_tests, succeeds, write

VERSION = re.search(r"project\(Autodiff VERSION (\S+)", Path(sys.argv[1]).read_text())[1]
ERASE = "\r\x1b[K"


def test_version():
    assert mlir_autodiff.__version__ == VERSION
    for tool in "autodiff-opt", "autodiff-run", "autodiff-compile":
        assert succeeds(tool, "--version").startswith(f"autodiff {VERSION}, with LLVM 22.")


def write_chain(length):
    body = "".join(f"%x{i + 1} = autodiff.tanh %x{i} : tensor<?xf32>\n" for i in range(length))
    return write("chain.mlir", f"func.func @f(%x0: tensor<?xf32>) -> tensor<?xf32> {{ {body} return %x{length} : tensor<?xf32> }}")


def start_on_terminal(*command):
    terminal, tool_end = pty.openpty()
    process = subprocess.Popen(command, stderr=tool_end, env=os.environ | {"TERM": "xterm"})
    return process, terminal, tool_end


def read_all(process, terminal, tool_end):
    assert process.wait() == 0
    os.write(tool_end, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(terminal, 1 << 16)
    return shown[:-1].decode()


def test_progress():
    process, *ends = start_on_terminal("autodiff-compile", write_chain(300), "--vjp", "--emit=object", "-o", "a.o")
    # However quick the machine is, the compile takes over two seconds if it is paused.
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        process.send_signal(signal.SIGCONT)
        time.sleep(0.02)
        if select.select([ends[0]], [], [], 0)[0]:
            break
    before, *lines, after = read_all(process, *ends).split(ERASE)
    assert lines and not before and not after
    assert all(re.fullmatch(r"autodiff: compiling for \d+ s, step \d+: .+", line) for line in lines), lines


run_tests(globals())
