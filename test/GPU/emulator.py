# RUN: %python %s %libraries/libAutodiffEmulator.so
"""The emulator runs sound kernels, and reports each kind of fault in unsound ones."""

import ctypes
import re
import struct
import subprocess
import sys
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np
from commands import run_tests

cuda = ctypes.CDLL(sys.argv[1])
context = c_void_p()
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(byref(context), 0) == cuda.cuCtxPushCurrent_v2(context) == 0

# `%own` is the thread's element of `%data`, and `%mine` and `%next` are of shared memory.
KERNEL = """
target triple = "nvptx64-nvidia-cuda"
declare void @llvm.fake.use(...)
@shared = addrspace(3) global [64 x i32] undef
define ptx_kernel void @k(ptr %data) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %u = add i32 %t, 1
  %wrapped = and i32 %u, 63
  %own = getelementptr i32, ptr %data, i32 %t
  %mine = getelementptr i32, ptr addrspace(3) @shared, i32 %t
  %next = getelementptr i32, ptr addrspace(3) @shared, i32 %wrapped
  BODY
  ret void
}"""
BARRIER = "call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)"
ROTATE = "store i32 %t, ptr addrspace(3) %mine\n{}\n%v = load i32, ptr addrspace(3) %next\nstore i32 %v, ptr %own"


def check(result):
    text = ctypes.c_char_p()
    cuda.cuGetErrorString(result, byref(text))
    if result:
        raise RuntimeError(text.value.decode())


def allocate():
    address = c_uint64()
    check(cuda.cuMemAlloc_v2(byref(address), c_size_t(256)))
    check(cuda.cuMemsetD8Async(address, 0, c_size_t(256), None))
    check(cuda.cuStreamSynchronize(None))
    return address


def launch(body, blocks=1, threads=64, address=None):
    """Returns the 64 integers that the kernel leaves."""
    body = re.sub(r"(?m)^load (\w+).*", r"%unused = \g<0>\ncall void (...) @llvm.fake.use(\1 %unused)", body)
    bitcode = subprocess.check_output("llvm-as", input=KERNEL.replace("BODY", body).encode())
    image = ctypes.create_string_buffer(struct.pack("QQ", 0, len(bitcode)) + bitcode)
    module, kernel, address, result = c_void_p(), c_void_p(), address or allocate(), np.empty(64, "i4")
    check(cuda.cuModuleLoadData(byref(module), byref(image, 16)))
    check(cuda.cuModuleGetFunction(byref(kernel), module, b"k"))
    check(cuda.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, None, (c_void_p * 1)(ctypes.addressof(address)), None))
    check(cuda.cuMemcpyDtoHAsync_v2(c_void_p(result.ctypes.data), address, c_size_t(256), None))
    check(cuda.cuStreamSynchronize(None))
    return result.tolist()


def reports(pattern, action, *arguments, **options):
    try:
        action(*arguments, **options)
    except RuntimeError as error:
        assert re.search(pattern, str(error)), error
        cuda.autodiffEmulatorRecover()
    else:
        raise AssertionError(f"nothing reported /{pattern}/")


def test_meetings():
    assert launch(ROTATE.format(BARRIER)) == [*range(1, 64), 0]
    shuffle = "%v = call i32 @llvm.nvvm.shfl.sync.{}.i32(i32 -1, i32 %t, i32 2, i32 {})\nstore i32 %v, ptr %own"
    assert launch(shuffle.format("down", 31)) == [t + 2 * (t % 32 < 30) for t in range(64)]
    assert launch(shuffle.format("up", 0)) == [t - 2 * (t % 32 >= 2) for t in range(64)]
    vote = "%p = icmp ult i32 %t, 3\n%v = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %p)\nstore i32 %v, ptr %own"
    assert launch(vote) == [7] * 32 + [0] * 32
    assert launch("atomicrmw add ptr %data, i32 1 monotonic", blocks=3)[0] == 192


def test_parts_of_a_warp():
    # Each four lanes are a team. `%mask` has the lanes of this thread's.
    mask = "%first = and i32 %t, 28\n%mask = shl i32 15, %first\n"
    swap = "%v = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %mask, i32 %t, i32 1, i32 31)\nstore i32 %v, ptr %own"
    assert launch(mask + swap) == [t ^ 1 for t in range(64)]
    exchange = mask + """store i32 %t, ptr addrspace(3) %mine
        call void @llvm.nvvm.bar.warp.sync(i32 %mask)
        %other = xor i32 %t, DISTANCE
        %theirs = getelementptr i32, ptr addrspace(3) @shared, i32 %other
        %v = load i32, ptr addrspace(3) %theirs
        store i32 %v, ptr %own"""
    assert launch(exchange.replace("DISTANCE", "3")) == [t ^ 3 for t in range(64)]
    reports("race between a write by another thread and the read", launch, exchange.replace("DISTANCE", "4"))
    count = """%p = icmp ult i32 %t, 9\nbr i1 %p, label %a, label %b\na:\nret void\nb:
        %v = call i32 @llvm.nvvm.barrier.cta.red.popc.aligned.all(i32 0, i1 true)\nstore i32 %v, ptr %own"""
    assert launch(count) == [0] * 9 + [55] * 55


def test_work_runs_late_and_faults_stick():
    address, source, result = allocate(), np.ones(64, "i4"), np.zeros(64, "i4")
    check(cuda.cuMemcpyHtoDAsync_v2(address, c_void_p(source.ctypes.data), c_size_t(256), None))
    check(cuda.cuMemcpyDtoHAsync_v2(c_void_p(result.ctypes.data), address, c_size_t(256), None))
    source[:] = 2
    assert not result.any()
    check(cuda.cuStreamSynchronize(None))
    assert (result == 2).all()
    check(cuda.cuMemsetD8Async(address, 0, c_size_t(257), None))
    assert cuda.cuStreamSynchronize(None) == 719
    reports("out-of-range", allocate)


def test_races():
    reports("race between a read by another thread and the write .* shared", launch, ROTATE.format(""))
    reports("race between a write by another thread and the write", launch, "store i32 %t, ptr %data")
    reports("race between a write by another block", launch, f"{BARRIER}\nstore i32 %t, ptr %own\n{BARRIER}", blocks=2)
    reports("race between an atomic update .* the read", launch, "load i32, ptr %data\natomicrmw add ptr %data, i32 1 monotonic")
    reports("race", launch, "store i32 0, ptr %own\n%p = getelementptr i8, ptr %data, i32 %t\nload i8, ptr %p")


def test_ranges():
    reports("out-of-range write of 4 bytes at offset 256 of a buffer of 256 .* thread 64", launch, "store i32 0, ptr %own", threads=65)
    reports("out-of-range read .* offset -4", launch, "%p = getelementptr i32, ptr %own, i32 -1\nload i32, ptr %p")
    reports("out-of-range write .* shared", launch, "store i32 0, ptr addrspace(3) %mine", threads=65)
    reports("misaligned read", launch, "load i64, ptr %own, align 8", threads=2)
    freed, lent = allocate(), allocate()
    check(cuda.cuMemFree_v2(freed))
    reports("in no buffer", launch, "load i32, ptr %own", address=freed)
    cuda.autodiffEmulatorLend(lent, c_size_t(8), None)
    reports("offset 8 of a buffer of 8", launch, "load i32, ptr %own", address=lent)


def test_two_memories():
    host = np.zeros(64, "i4")
    reports("in no buffer of the device", launch, "load i32, ptr %own", address=c_uint64(host.ctypes.data))
    address = allocate()
    for _ in range(2):
        ctypes.string_at(address.value, 4)
        reports("host access to device memory", check, cuda.cuStreamSynchronize(None))
    check(cuda.cuStreamSynchronize(None))


def test_limits():
    parted = f"%p = icmp ult i32 %t, LIMIT\nbr i1 %p, label %a, label %b\na:\n{BARRIER}\nret void\nb:\n{BARRIER}"
    reports("lanes wait at different", launch, parted.replace("LIMIT", "5"))
    reports("warps wait at different", launch, parted.replace("LIMIT", "32"))
    reports("cannot launch", launch, "", threads=1025)
    reports("cannot launch", launch, "", blocks=0)
    check(cuda.cuCtxPopCurrent_v2(byref(c_void_p())))
    reports("no context is current", allocate)


run_tests(dict(globals()))
