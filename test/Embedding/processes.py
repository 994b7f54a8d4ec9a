# RUN: %python %s %cc
"""Functions share their threads, are copied and pickled, and work in a child of fork."""

import copy
import gc
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests, succeeds, write
from harness import SANITIZED, assert_close

SINE = """func.func @f(%x: tensor<?xf64>) -> tensor<?xf64> {
  %0 = autodiff.sin %x : tensor<?xf64>
  return %0 : tensor<?xf64>
}"""
PRODUCT = """func.func @other(%x: f64) -> f64 { return %x : f64 }
func.func private @triple(f64) -> f64
func.func @f(%x: f64, %y: f64, %z: f64) -> f64 {
  %0 = call @triple(%z) : (f64) -> f64
  %1 = arith.mulf %x, %0 : f64
  %2 = arith.mulf %1, %y : f64
  return %2 : f64
}"""
X = np.linspace(0, 9, 200_000)


def count_threads():
    return len(os.listdir("/proc/self/task"))


def in_child(action):
    if not (child := os.fork()):
        # This turns a hang into a failure.
        signal.alarm(120)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


@contextmanager
def repeating(*actions):
    """Each action runs again and again on a thread of its own."""
    stop = threading.Event()

    def repeat(action):
        while not stop.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        futures = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            stop.set()
    for future in futures:
        future.result()


def test_one_pool():
    before = count_threads()
    functions = [ad.compile(SINE, threads=threads) for threads in (2, 3, 3, 1, 2, 3)]
    for f, helpers in zip(functions, (1, 2, 2, 2, 2, 2), strict=True):
        assert_close(f(X), np.sin(X))
        assert count_threads() == before + helpers
    alone = functions[3](X)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda f: np.array_equal(f(X), alone), functions * 20))
        assert count_threads() <= before + 6 + max(3, len(os.sched_getaffinity(0))) - 1


def test_fork_during_calls():
    f, emulated = ad.compile(SINE, threads=4), ad.compile(SINE, target="cuda-emulated")
    # Otherwise the first call would load it, and a fork at that moment would miss its handlers.
    assert "libAutodiffEmulator" in Path("/proc/self/maps").read_text()
    expected = f(X).copy()

    def call():
        assert np.array_equal(f(X), expected)

    def call_emulated():
        assert_close(emulated(X[:50]), expected[:50])

    def use_both():
        call(), call_emulated(), call()

    with repeating(call, call_emulated):
        for _ in range(20):
            in_child(use_both)


def test_fork_during_compiling():
    def compile_and_call():
        assert_close(ad.compile(SINE, tuned=False)([1]), [np.sin(1)])

    def be_refused():
        raises(ad.CompileError, "error", ad.compile, "nonsense")

    with repeating(compile_and_call, be_refused):
        for _ in range(8):
            in_child(compile_and_call)


def test_interrupt_in_a_child_of_another_thread():
    """The fork comes while the main thread is in a call, with the handler of SIGINT replaced."""
    talk = ad.compile("""func.func private @write(i32, i64, i64) -> i64
      func.func private @read(i32, i64, i64) -> i64
      func.func @f(%out: i32, %in: i32, %byte: i64) -> i64 {
        %one = arith.constant 1 : i64
        %0 = call @write(%out, %byte, %one) : (i32, i64, i64) -> i64
        %1 = call @read(%in, %byte, %one) : (i32, i64, i64) -> i64
        return %1 : i64
      }""")
    interrupt = ad.compile("""func.func private @raise(i32) -> i32
      func.func @f(%signal: i32) -> i32 {
        %0 = call @raise(%signal) : (i32) -> i32
        return %0 : i32
      }""")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    has_begun, may_end, byte = os.pipe(), os.pipe(), np.zeros(1)

    def fork():
        os.read(has_begun[0], 1)
        try:
            in_child(lambda: raises(KeyboardInterrupt, "", lambda: (interrupt(int(signal.SIGINT)), time.sleep(60))))
        finally:
            os.write(may_end[1], b"x")

    with ThreadPoolExecutor(1) as pool:
        forked = pool.submit(fork)
        assert talk(has_begun[1], may_end[0], byte.ctypes.data) == 1
        forked.result()


def test_copies_keep_their_options():
    succeeds(sys.argv[1], "-shared", "-fPIC", write("a.c", "double triple(double x) { return 3 * x; }"), "-o", "triple.so")
    f = ad.value_and_grad(write("a.mlir", PRODUCT), wrt=[1, 0], entry="f", threads=2, shared_libs=["triple.so"])
    f.threads, f.label = 3, "mine"
    assert f(2, 5, 1) == (30, (6, 15))
    Path("a.mlir").unlink()
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    copies, pickled = [copy.copy(f), copy.deepcopy(f)], pickle.dumps(f)
    f.threads = 1
    del f
    gc.collect()
    for g in *copies, pickle.loads(pickled):
        assert (g.threads, g.label, g(2, 5, 1)) == (3, "mine", (30, (6, 15)))
    load = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))(2, 5, 1)[0])"
    assert SANITIZED or succeeds(sys.executable, "-c", load, write("f.pickle", pickled)) == "30.0\n"


def test_multiprocessing():
    f = ad.compile(SINE, threads=2)
    f(X)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert_close(pool.map(f, [X, 2 * X]), np.sin([X, 2 * X]))


run_tests(dict(globals()))
