//===- Device.cpp - A context's state on a GPU ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

using namespace autodiff;
using namespace autodiff::runtime;

//===----------------------------------------------------------------------===//
// Lifetime
//===----------------------------------------------------------------------===//

Device *Device::get() {
  AutodiffContext &owner = *Frame::current().call.context;
  if (!owner.getExtension().device) {
    const char *path =
        owner.driver ? owner.driver : std::getenv("AUTODIFF_CUDA_DRIVER");
    auto *device = create<Device>();
    if (!device || !device->driver.load(path ? path : "libcuda.so.1")) {
      std::free(device);
      return nullptr;
    }
    device->waitForChecks = [](DeviceHandle *self) {
      if (auto *device = static_cast<Device *>(self); device->pending.size())
        device->wait();
    };
    device->endCall = [](DeviceHandle *self) {
      return static_cast<Device *>(self)->leave();
    };
    device->destroy = [](DeviceHandle *self) {
      static_cast<Device *>(self)->close();
    };
    device->copyWithin = [](void *to, const void *from, size_t bytes) {
      if (Device *device = get())
        device->copy(toAddress(from), toAddress(to), bytes);
    };
    owner.getExtension().device = device;
  }
  auto *device = static_cast<Device *>(owner.getExtension().device);
  return device->isEntered || device->enter() ? device : nullptr;
}

/// Creates whatever an earlier attempt has not.
bool Device::open() {
  auto check = [&](cuda::Result result) {
    return driver.check(result, "to start");
  };
  if (!failureRecord)
    failureRecord = memory.reserve(nullptr, sizeof(AutodiffDeviceFailure));
  return failureRecord &&
         (ownStream ||
          check(driver.createStream(&ownStream, cuda::kNonBlockingStream))) &&
         (start || check(driver.createEvent(&start, /*flags=*/0))) &&
         (end || check(driver.createEvent(&end, /*flags=*/0))) &&
         (staging || check(driver.allocatePinned(&staging, kStagingBytes)));
}

bool Device::enter() {
  auto check = [&](cuda::Result result) {
    return driver.check(result, "to start");
  };
  AutodiffContext &owner = *Frame::current().call.context;
  if (!context) {
    deviceNumber = owner.getExtension().deviceNumber;
    if (!check(driver.getDevice(&ordinal, deviceNumber)) ||
        !check(driver.retainContext(&context, ordinal)))
      return false;
  }
  if (owner.getExtension().deviceNumber != deviceNumber) {
    Frame::current().fail(AutodiffBadArgument, nullptr,
                          Message() << "this context belongs to device "
                                    << int64_t(deviceNumber));
    return false;
  }
  isEntered = check(driver.pushContext(context));
  if (!isEntered)
    return false;
  memory.beginCall();
  owner.deviceSeconds = 0;
  if (!open())
    return false;

  stream = owner.getExtension().stream.value_or(ownStream);
  StreamId last = std::exchange(streamId, std::nullopt);
  if (unsigned long long id = 0;
      driver.getStreamId && driver.getStreamId(stream, &id) == cuda::Success)
    streamId = id;
  // Work that the last call left still uses this context's memory.
  if (isBusy && !isStream(last) &&
      !check(driver.waitForEvent(stream, end, /*flags=*/0)))
    return false;
  isRecordClean = isRecordClean ||
                  check(driver.fill(failureRecord, 0xFF,
                                    sizeof(AutodiffDeviceFailure), stream));
  return isRecordClean;
}

size_t Device::leave() {
  if (!isEntered)
    return 0;
  Frame &frame = Frame::current();
  if (!frame.call.context->getExtension().isAsynchronous || pending.size() ||
      stagedBytes || isTimed)
    wait();
  else if (queue.flush())
    isBusy = driver.check(driver.recordEvent(end, stream), "in a kernel");

  if (frame.hasFailed()) {
    // A failed call may leave work that still reads its arguments.
    queue.discard();
    driver.synchronize(stream);
    isRecordClean = false;
  } else if (float milliseconds = 0;
             isTimed && !driver.getElapsedTime(&milliseconds, start, end)) {
    frame.call.context->deviceSeconds = milliseconds / 1000.0;
  }
  isEntered = isTimed = false;
  cuda::Handle popped;
  driver.popContext(&popped);
  return memory.endCall(isBusy);
}

void Device::close() {
  if (context) {
    driver.pushContext(context);
    // Work in the caller's stream may still read a result.
    if (isBusy || stream != ownStream)
      driver.synchronizeAll();
    queue.clear();
    while (Attachment *first = attachments) {
      attachments = first->next;
      first->destroy(*this, first);
    }
    memory.close();
    if (staging)
      driver.freePinned(staging);
    for (cuda::Handle event : {start, end})
      if (event)
        driver.destroyEvent(event);
    if (ownStream)
      driver.destroyStream(ownStream);
    driver.popContext(&context);
    driver.releaseContext(ordinal);
  }
  std::destroy_at(this);
  std::free(this);
}

void Device::startTimer() {
  if (queue.flush())
    driver.check(driver.recordEvent(start, stream), "to start");
}

void Device::stopTimer() {
  isTimed = queue.flush() &&
            driver.check(driver.recordEvent(end, stream), "in a kernel");
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

namespace {
struct Write {
  const void *from;
  cuda::Address to;
  size_t bytes;

  bool issue(Device &device, cuda::Handle stream) const {
    return device.driver.check(device.driver.write(to, from, bytes, stream),
                               "to copy");
  }
};

struct Read {
  cuda::Address from;
  void *to;
  size_t bytes;

  bool issue(Device &device, cuda::Handle stream) const {
    return device.driver.check(device.driver.read(to, from, bytes, stream),
                               "to copy");
  }
};

struct Copy {
  cuda::Address from, to;
  size_t bytes;

  bool issue(Device &device, cuda::Handle stream) const {
    return device.driver.check(device.driver.copy(to, from, bytes, stream),
                               "to copy");
  }
};
} // namespace

/// The failure record is copied to the start of the staging memory.
static constexpr size_t kRecordBytes = 2 * kCacheLine;
static_assert(sizeof(AutodiffDeviceFailure) <= kRecordBytes);

/// Returns null if there is no room.
void *Device::stage(size_t bytes) {
  if (bytes > kStagingBytes - kRecordBytes - stagedBytes)
    return nullptr;
  void *place = static_cast<char *>(staging) + kRecordBytes + stagedBytes;
  stagedBytes += (bytes + kCacheLine - 1) / kCacheLine * kCacheLine;
  return place;
}

void Device::write(const void *host, cuda::Address to, size_t bytes) {
  if (!bytes)
    return;
  if (void *staged = stage(bytes))
    return queue.append(Write{std::memcpy(staged, host, bytes), to, bytes});
  // The driver need not have read `host` when it returns.
  if (queue.flush() && Write{host, to, bytes}.issue(*this, stream))
    wait();
}

void Device::read(cuda::Address from, void *host, size_t bytes) {
  if (!bytes)
    return;
  if (void *staged = stage(bytes)) {
    if (deliveries.push({staged, host, bytes}))
      queue.append(Read{from, staged, bytes});
  } else if (queue.flush() && Read{from, host, bytes}.issue(*this, stream)) {
    wait();
  }
}

void Device::copy(cuda::Address from, cuda::Address to, size_t bytes) {
  if (bytes)
    queue.append(Copy{from, to, bytes});
}

//===----------------------------------------------------------------------===//
// Failures
//===----------------------------------------------------------------------===//

uint64_t Device::numberLaunch(const char *location, const char *checks) {
  if (pending.size() == kMaxPending)
    wait();
  uint64_t number = pending.size();
  if (checks)
    pending.push({location, checks});
  return number;
}

void Device::wait() {
  auto *failure = static_cast<AutodiffDeviceFailure *>(staging);
  size_t numPending = pending.size();
  if (numPending)
    queue.append(Read{failureRecord, failure, sizeof *failure});
  bool isDone =
      queue.flush() && driver.check(driver.synchronize(stream), "in a kernel");
  for (const Delivery &delivery : deliveries)
    if (isDone)
      std::memcpy(delivery.to, delivery.from, delivery.bytes);
  deliveries.truncate(0);
  pending.truncate(0);
  stagedBytes = 0;
  isBusy &= !isDone;
  if (!isDone || !numPending || failure->launch >= numPending)
    return;

  auto skip = [](const char *text) { return text + std::strlen(text) + 1; };
  const Pending &launch = pending[failure->launch];
  const char *location = launch.checks;
  for (int64_t check = 0; check < failure->check; ++check)
    location = skip(skip(location));
  autodiffRtFail(*location ? location : launch.location, skip(location),
                 failure->values, AUTODIFF_DEVICE_VALUES);
}
