//===- Memory.cpp - A context's device memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

#include <pthread.h>

using namespace autodiff;
using namespace autodiff::runtime;

/// The contents of the host block that stands for a buffer.
struct MemoryPool::Proxy {
  cuda::Address address;
  MemoryPool *pool;
  size_t position;
};

static pthread_mutex_t poolsMutex = PTHREAD_MUTEX_INITIALIZER;
static MemoryPool *firstPool;

namespace {
struct PoolsLock {
  PoolsLock() { pthread_mutex_lock(&poolsMutex); }
  PoolsLock(const PoolsLock &) = delete;
  PoolsLock &operator=(const PoolsLock &) = delete;
  ~PoolsLock() { pthread_mutex_unlock(&poolsMutex); }
};

/// Tells the emulator how much of a buffer is in use.
struct Lend {
  cuda::Address address;
  size_t bytes;

  bool issue(Device &device, cuda::Handle stream) const {
    return device.driver.check(device.driver.lend(address, bytes, stream),
                               "to allocate");
  }
};
} // namespace

[[gnu::constructor]] static void lockPoolsAroundForks() {
  auto unlock = [] { pthread_mutex_unlock(&poolsMutex); };
  pthread_atfork([] { pthread_mutex_lock(&poolsMutex); }, unlock, unlock);
}

void MemoryPool::cache(size_t position) {
  Buffer &buffer = buffers[position];
  buffer.next = std::exchange(firstFree[buffer.sizeClass], position + 1);
}

void MemoryPool::beginCall() {
  {
    PoolsLock lock;
    isInCall = true;
    if (!std::exchange(isListed, true))
      nextPool = std::exchange(firstPool, this);
  }
  std::ranges::fill(firstFree, 0);
  for (size_t position = buffers.size(); position--;)
    if (buffers[position].isFree)
      cache(position);
  earlierBytes = peakBytes = liveBytes;
}

size_t MemoryPool::endCall() {
  PoolsLock lock;
  isInCall = false;
  return peakBytes - earlierBytes;
}

void MemoryPool::giveBack() {
  for (Buffer &buffer : buffers)
    if (buffer.isFree && buffer.address)
      device.driver.free(std::exchange(buffer.address, 0));
}

void MemoryPool::close() {
  PoolsLock lock;
  for (MemoryPool **link = &firstPool; *link; link = &(*link)->nextPool) {
    if (*link == this) {
      *link = nextPool;
      break;
    }
  }
  giveBack();
  for (cuda::Address address : reserved)
    device.driver.free(address);
}

cuda::Address MemoryPool::allocateFromDriver(const char *location,
                                             size_t capacity, size_t wanted) {
  const Driver &driver = device.driver;
  cuda::Address address = 0;
  cuda::Result result = driver.allocate(&address, capacity);
  if (result == cuda::OutOfMemory && device.queue.flush()) {
    PoolsLock lock;
    if (!driver.check(driver.synchronizeAll(), "in a kernel", location))
      return 0;
    for (MemoryPool *pool = firstPool; pool; pool = pool->nextPool)
      if (pool == this ||
          (!pool->isInCall && pool->device.context == device.context))
        pool->giveBack();
    result = driver.allocate(&address, capacity);
  }
  if (result == cuda::OutOfMemory)
    Frame::current().fail(AutodiffOutOfMemory, location,
                          Message()
                              << "out of memory: cannot allocate "
                              << int64_t(wanted) << " bytes on the GPU, with "
                              << int64_t(liveBytes) << " in use");
  return driver.check(result, "to allocate", location) ? address : 0;
}

cuda::Address MemoryPool::reserve(const char *location, size_t bytes) {
  cuda::Address address = allocateFromDriver(location, bytes, bytes);
  if (!address || reserved.push(address))
    return address;
  device.driver.free(address);
  return 0;
}

void *MemoryPool::allocate(const char *location, size_t bytes) {
  auto *proxy =
      static_cast<Proxy *>(Frame::current().allocate(sizeof(Proxy), location));
  unsigned sizeClass = Arena::getSizeClass(std::min(bytes, Arena::kMaxBytes));
  if (!proxy)
    return nullptr;
  if (!firstFree[sizeClass]) {
    if (!buffers.push({0, 0, sizeClass, /*isFree=*/true, 0}))
      return nullptr;
    cache(buffers.size() - 1);
  }
  size_t position = firstFree[sizeClass] - 1;
  Buffer &buffer = buffers[position];
  if (!buffer.address)
    buffer.address =
        allocateFromDriver(location, Arena::getCapacity(sizeClass), bytes);
  if (!buffer.address)
    return nullptr;
  firstFree[sizeClass] = buffer.next;
  buffer.isFree = false;
  buffer.bytes = bytes;
  peakBytes = std::max(peakBytes, liveBytes += bytes);
  if (device.driver.lend)
    device.queue.append(Lend{buffer.address, bytes}, /*takesTime=*/false);
  *proxy = {buffer.address, this, position};
  Block::of(proxy)->finalize = [](void *data) {
    auto *own = static_cast<Proxy *>(data);
    own->pool->release(own->position);
  };
  return proxy;
}

void MemoryPool::release(size_t position) {
  Buffer &buffer = buffers[position];
  liveBytes -= buffer.bytes;
  if (!isInCall) {
    PoolsLock lock;
    buffer.isFree = true;
    return;
  }
  buffer.isFree = true;
  cache(position);
  if (device.driver.lend)
    device.queue.append(Lend{buffer.address, 0}, /*takesTime=*/false);
}
