//===- Device.cpp - What compiled code calls to use a GPU -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An `AutodiffContext` has one stream in the primary CUDA context of device 0,
// which is current only during a call. A freed buffer is cached for the next
// request of its size. Reusing it needs no synchronization, because the stream
// orders all its uses.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Device.h"

#include "Call.h"
#include "Driver.h"

#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>

using namespace autodiff;
using namespace autodiff::runtime;

namespace {
class Device;

struct Buffer {
  cuda::Address address;
  size_t bytes;
  Device *device;
  Buffer *next;
};

/// The contents of the reference-counted host block that represents a device
/// buffer.
struct Proxy {
  cuda::Address address;
  Buffer *buffer;
};

struct Module {
  uint64_t hash;
  cuda::Handle handle;
  Module *next;
};

/// A launch that has checks, and whose outcome is not yet known.
struct Pending {
  const char *location, *checks;
};

class Device : public DeviceHandle {
public:
  /// Returns the current call's device, ready for use, or fails the call and
  /// returns null.
  static Device *get();

  void *allocate(const char *location, size_t bytes);
  void launch(const char *location, const AutodiffDeviceImage *image,
              const char *kernel, const char *checks, int64_t numBlocks,
              int64_t numThreads, void **parameters);
  /// Waits for the stream, and fails the call if a kernel has failed.
  void wait();

  Driver driver;
  cuda::Handle stream = nullptr;

private:
  bool enter();
  size_t leave();
  void close();
  void emptyCache();
  cuda::Handle getModule(const AutodiffDeviceImage *image);

  static constexpr size_t kMaxPending = 4096;

  int ordinal = 0;
  cuda::Handle context = nullptr;
  bool isEntered = false, isRecordClean = false;
  cuda::Address failureRecord = 0;
  Module *modules = nullptr;
  Buffer *cache[Arena::kNumSizeClasses] = {};
  size_t liveBytes = 0, peakBytes = 0;
  Pending pending[kMaxPending];
  size_t numPending = 0;
};
} // namespace

/// Allocates a `T`, or fails the call and returns null.
template <typename T>
static T *create() {
  if (void *memory = std::malloc(sizeof(T)))
    return std::construct_at(static_cast<T *>(memory));
  Frame::current().fail(AutodiffOutOfMemory, nullptr,
                        Message() << "out of memory");
  return nullptr;
}

static cuda::Address toAddress(const void *pointer) {
  return reinterpret_cast<cuda::Address>(pointer);
}

//===----------------------------------------------------------------------===//
// Lifetime
//===----------------------------------------------------------------------===//

Device *Device::get() {
  AutodiffContext &owner = *Frame::current().call.context;
  if (!owner.device) {
    const char *path =
        owner.driver ? owner.driver : std::getenv("AUTODIFF_CUDA_DRIVER");
    auto *device = create<Device>();
    if (!device || !device->driver.load(path ? path : "libcuda.so.1")) {
      std::free(device);
      return nullptr;
    }
    device->waitForChecks = [](DeviceHandle *self) {
      if (auto *device = static_cast<Device *>(self); device->numPending)
        device->wait();
    };
    device->endCall = [](DeviceHandle *self) {
      return static_cast<Device *>(self)->leave();
    };
    device->destroy = [](DeviceHandle *self) {
      static_cast<Device *>(self)->close();
    };
    owner.device = device;
  }
  auto *device = static_cast<Device *>(owner.device);
  return device->isEntered || device->enter() ? device : nullptr;
}

bool Device::enter() {
  auto check = [&](cuda::Result result) {
    return driver.check(result, "to start");
  };
  if (!context && !(check(driver.getDevice(&ordinal, 0)) &&
                    check(driver.retainContext(&context, ordinal))))
    return false;
  isEntered = check(driver.pushContext(context));
  if (!isEntered ||
      (!stream &&
       !check(driver.createStream(&stream, cuda::kNonBlockingStream))) ||
      (!failureRecord &&
       !check(driver.allocate(&failureRecord, sizeof(AutodiffDeviceFailure)))))
    return false;
  isRecordClean = isRecordClean ||
                  check(driver.fill(failureRecord, 0xFF,
                                    sizeof(AutodiffDeviceFailure), stream));
  peakBytes = liveBytes;
  return isRecordClean;
}

size_t Device::leave() {
  if (!std::exchange(isEntered, false))
    return 0;
  // A failed call may leave work that still reads its arguments.
  if (Frame::current().hasFailed()) {
    driver.synchronize(stream);
    isRecordClean = false;
    numPending = 0;
  }
  cuda::Handle popped;
  driver.popContext(&popped);
  return peakBytes;
}

void Device::close() {
  if (context) {
    driver.pushContext(context);
    emptyCache();
    while (modules) {
      driver.unloadModule(modules->handle);
      std::free(std::exchange(modules, modules->next));
    }
    if (failureRecord)
      driver.free(failureRecord);
    if (stream)
      driver.destroyStream(stream);
    driver.popContext(&context);
    driver.releaseContext(ordinal);
  }
  std::free(this);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

void Device::emptyCache() {
  driver.synchronize(stream);
  for (Buffer *&head : cache) {
    while (head) {
      driver.free(head->address);
      std::free(std::exchange(head, head->next));
    }
  }
}

void *Device::allocate(const char *location, size_t bytes) {
  Frame &frame = Frame::current();
  auto *proxy = static_cast<Proxy *>(frame.allocate(sizeof(Proxy), location));
  unsigned sizeClass = Arena::getSizeClass(std::min(bytes, Arena::kMaxBytes));
  Buffer *buffer = cache[sizeClass];
  if (!proxy || (!buffer && !(buffer = create<Buffer>())))
    return nullptr;
  if (!buffer->address) {
    auto request = [&] {
      return driver.allocate(&buffer->address, Arena::getCapacity(sizeClass));
    };
    cuda::Result result = request();
    if (result == cuda::OutOfMemory) {
      emptyCache();
      result = request();
    }
    if (result == cuda::OutOfMemory)
      frame.fail(AutodiffOutOfMemory, location,
                 Message() << "out of memory: cannot allocate "
                           << int64_t(bytes) << " bytes on the GPU, with "
                           << int64_t(liveBytes) << " in use");
    if (!driver.check(result, "to allocate", location)) {
      std::free(buffer);
      return nullptr;
    }
  }
  cache[sizeClass] = buffer->next;
  *buffer = {buffer->address, bytes, this, nullptr};
  *proxy = {buffer->address, buffer};
  peakBytes = std::max(peakBytes, liveBytes += bytes);
  if (driver.lend)
    driver.lend(buffer->address, bytes);
  Block::of(proxy)->finalize = [](void *data) {
    Buffer *buffer = static_cast<Proxy *>(data)->buffer;
    Device &device = *buffer->device;
    device.liveBytes -= buffer->bytes;
    buffer->next =
        std::exchange(device.cache[Arena::getSizeClass(buffer->bytes)], buffer);
    if (device.driver.lend)
      device.driver.lend(buffer->address, 0);
  };
  return proxy;
}

void *autodiffRtDeviceAllocate(const char *location, int64_t elementSize,
                               const int64_t *extents, int64_t rank) {
  Device *device = Device::get();
  int64_t bytes =
      device ? getArrayBytes(location, elementSize, std::span(extents, rank))
             : -1;
  return bytes < 0 ? nullptr : device->allocate(location, bytes);
}

void *autodiffRtDeviceMakeUnique(const char *location, void *block,
                                 const void *data, int64_t bytes) {
  if (block && Block::of(block)->references == 1 &&
      static_cast<Proxy *>(block)->address == toAddress(data))
    return block;
  Device *device = Device::get();
  auto *copy = static_cast<Proxy *>(device ? device->allocate(location, bytes)
                                           : nullptr);
  if (copy && bytes)
    device->driver.check(device->driver.copy(copy->address, toAddress(data),
                                             bytes, device->stream),
                         "to copy", location);
  autodiffRtRelease(block);
  return copy;
}

// The driver has staged pageable memory when it returns, so `host` may be
// freed.
void autodiffRtDeviceWrite(const void *host, void *to, int64_t bytes) {
  if (Device *device = Device::get(); device && bytes)
    device->driver.check(
        device->driver.write(toAddress(to), host, bytes, device->stream),
        "to copy");
}

void autodiffRtDeviceRead(const void *from, void *host, int64_t bytes) {
  Device *device = Device::get();
  if (device && (!bytes || device->driver.check(
                               device->driver.read(host, toAddress(from), bytes,
                                                   device->stream),
                               "to copy")))
    device->wait();
}

void autodiffRtDeviceClear(void *to, int64_t bytes) {
  if (Device *device = Device::get(); device && bytes)
    device->driver.check(
        device->driver.fill(toAddress(to), 0, bytes, device->stream),
        "to fill");
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

void Device::wait() {
  AutodiffDeviceFailure failure;
  failure.launch = UINT64_MAX;
  if ((numPending && !driver.check(driver.read(&failure, failureRecord,
                                               sizeof failure, stream),
                                   "in a kernel")) ||
      !driver.check(driver.synchronize(stream), "in a kernel") ||
      failure.launch >= std::exchange(numPending, 0))
    return;
  auto skip = [](const char *text) { return text + std::strlen(text) + 1; };
  const char *location = pending[failure.launch].checks;
  for (int64_t check = 0; check < failure.check; ++check)
    location = skip(skip(location));
  autodiffRtFail(*location ? location : pending[failure.launch].location,
                 skip(location), failure.values, AUTODIFF_DEVICE_VALUES);
}

cuda::Handle Device::getModule(const AutodiffDeviceImage *image) {
  for (Module *module = modules; module; module = module->next)
    if (module->hash == image->hash)
      return module->handle;
  auto *module = create<Module>();
  if (!module || !driver.check(driver.loadModule(&module->handle, image + 1),
                               "to load the kernels")) {
    std::free(module);
    return nullptr;
  }
  module->hash = image->hash;
  module->next = std::exchange(modules, module);
  return module->handle;
}

void Device::launch(const char *location, const AutodiffDeviceImage *image,
                    const char *kernel, const char *checks, int64_t numBlocks,
                    int64_t numThreads, void **parameters) {
  if (numBlocks > cuda::kMaxBlocks)
    return Frame::current().fail(AutodiffSystemError, location,
                                 Message()
                                     << "this needs " << numBlocks
                                     << " blocks, more than a GPU can launch");
  if (numPending == kMaxPending)
    wait();
  cuda::Handle module =
                   Frame::current().hasFailed() ? nullptr : getModule(image),
               function;
  if (!module || !driver.check(driver.getFunction(&function, module, kernel),
                               "to find a kernel", location))
    return;
  uint64_t number = numPending;
  if (checks)
    pending[numPending++] = {location, checks};
  parameters[0] = &failureRecord;
  parameters[1] = &number;
  driver.check(driver.launch(function, numBlocks, 1, 1, numThreads, 1, 1,
                             /*sharedBytes=*/0, stream, parameters,
                             /*extra=*/nullptr),
               "in a kernel", location);
}

void autodiffRtDeviceLaunch(const char *location,
                            const AutodiffDeviceImage *image,
                            const char *kernel, const char *checks,
                            int64_t numBlocks, int64_t numThreads,
                            void **parameters) {
  if (Device *device = Device::get(); device && numBlocks > 0)
    device->launch(location, image, kernel, checks, numBlocks, numThreads,
                   parameters);
}

/// Waits for the stream, and gives the time.
static double getTime() {
  if (Device *device = Device::get())
    device->wait();
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return double(now.tv_sec) + 1e-9 * double(now.tv_nsec);
}

void autodiffRtDeviceBegin() {
  Frame::current().call.context->deviceSeconds = -getTime();
}

void autodiffRtDeviceEnd() {
  Frame::current().call.context->deviceSeconds += getTime();
}
