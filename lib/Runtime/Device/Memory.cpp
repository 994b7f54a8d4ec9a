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

namespace {
/// One allocation from the driver.
struct Slab {
  enum State : uint8_t {
    /// A call or a result has it.
    Claimed,
    /// It was a result, which the caller's work in its owner's stream may still
    /// read. Only that owner can claim it.
    Returned,
    /// Its owner's last call left work in `stream`.
    Busy,
    Idle
  };

  /// 0 if the memory has gone back to the driver.
  cuda::Address address;
  cuda::Handle context;
  StreamId stream;
  /// The pool that claimed it last.
  const MemoryPool *owner;
  unsigned sizeClass;
  State state;
};
} // namespace

static pthread_mutex_t slabsMutex = PTHREAD_MUTEX_INITIALIZER;
/// It is on the heap, because a context may outlive the static destructors.
static Vector<Slab> *slabs;
/// No slab before this position lacks memory.
static size_t firstVacancy;

namespace {
struct SlabsLock {
  SlabsLock() { pthread_mutex_lock(&slabsMutex); }
  SlabsLock(const SlabsLock &) = delete;
  SlabsLock &operator=(const SlabsLock &) = delete;
  ~SlabsLock() { pthread_mutex_unlock(&slabsMutex); }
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

//===----------------------------------------------------------------------===//
// Slabs
//===----------------------------------------------------------------------===//

[[gnu::constructor]] static void lockSlabsAroundForks() {
  auto unlock = [] { pthread_mutex_unlock(&slabsMutex); };
  pthread_atfork([] { pthread_mutex_lock(&slabsMutex); }, unlock, unlock);
}

/// Returns the slabs that are `chosen` to the driver. The caller holds the
/// lock.
template <typename Chosen>
static void freeSlabs(const Driver &driver, Chosen isChosen) {
  if (!slabs)
    return;
  for (Slab &slab : *slabs)
    if (slab.address && isChosen(slab))
      driver.free(std::exchange(slab.address, 0));
  firstVacancy = 0;
  if (std::ranges::none_of(*slabs, &Slab::address))
    dispose(std::exchange(slabs, nullptr));
}

bool MemoryPool::claimSlab(Buffer &buffer) {
  SlabsLock lock;
  size_t numSlabs = slabs ? slabs->size() : 0;
  auto claim = [&](size_t position) {
    Slab &slab = (*slabs)[position];
    bool isOrdered = slab.owner == this || slab.state == Slab::Idle ||
                     (slab.state == Slab::Busy && device.isStream(slab.stream));
    if (!slab.address || slab.state == Slab::Claimed || !isOrdered ||
        slab.sizeClass != buffer.sizeClass || slab.context != device.context)
      return false;
    slab.owner = this;
    slab.state = Slab::Claimed;
    buffer.address = slab.address;
    buffer.slab = position;
    return true;
  };
  if (buffer.slab < numSlabs && claim(buffer.slab))
    return true;
  for (size_t &next = nextCandidate[buffer.sizeClass]; next < numSlabs;)
    if (claim(next++))
      return true;
  return false;
}

bool MemoryPool::addSlab(Buffer &buffer, const char *location, size_t wanted) {
  cuda::Address address = allocateFromDriver(
      location, Arena::getCapacity(buffer.sizeClass), wanted);
  if (!address)
    return false;
  SlabsLock lock;
  slabs = slabs ? slabs : create<Vector<Slab>>();
  while (slabs && firstVacancy < slabs->size() &&
         (*slabs)[firstVacancy].address)
    ++firstVacancy;
  if (!slabs || (firstVacancy == slabs->size() && !slabs->grow())) {
    device.driver.free(address);
    return false;
  }
  buffer.address = address;
  buffer.slab = firstVacancy;
  (*slabs)[buffer.slab] = {address, device.context,   /*stream=*/{},
                           this,    buffer.sizeClass, Slab::Claimed};
  return true;
}

/// Gives up the slabs of all free buffers. The caller holds the lock.
void MemoryPool::giveBack(bool isBusy) {
  for (Buffer &buffer : buffers) {
    if (!buffer.isFree || !std::exchange(buffer.address, 0))
      continue;
    Slab &slab = (*slabs)[buffer.slab];
    slab.state = isBusy ? Slab::Busy : Slab::Idle;
    slab.stream = device.streamId;
  }
}

cuda::Address MemoryPool::allocateFromDriver(const char *location,
                                             size_t capacity, size_t wanted) {
  const Driver &driver = device.driver;
  cuda::Address address = 0;
  cuda::Result result = driver.allocate(&address, capacity);
  if (result == cuda::OutOfMemory && device.queue.flush()) {
    SlabsLock lock;
    if (!driver.check(driver.synchronizeAll(), "in a kernel", location))
      return 0;
    giveBack(/*isBusy=*/false);
    freeSlabs(driver, [&](const Slab &slab) {
      return slab.state != Slab::Claimed && slab.context == device.context;
    });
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

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

void MemoryPool::cache(size_t position) {
  Buffer &buffer = buffers[position];
  buffer.next = std::exchange(firstFree[buffer.sizeClass], position + 1);
}

void MemoryPool::beginCall() {
  isInCall = true;
  std::ranges::fill(firstFree, 0);
  std::ranges::fill(nextCandidate, 0);
  for (size_t position = buffers.size(); position--;)
    if (buffers[position].isFree)
      cache(position);
  earlierBytes = peakBytes = liveBytes;
}

size_t MemoryPool::endCall(bool isBusy) {
  SlabsLock lock;
  giveBack(isBusy);
  isInCall = false;
  return peakBytes - earlierBytes;
}

void MemoryPool::close() {
  SlabsLock lock;
  freeSlabs(device.driver,
            [&](const Slab &slab) { return slab.owner == this; });
  for (cuda::Address address : reserved)
    device.driver.free(address);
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
    if (!buffers.push({0, /*slab=*/SIZE_MAX, 0, sizeClass, /*isFree=*/true, 0}))
      return nullptr;
    cache(buffers.size() - 1);
  }
  size_t position = firstFree[sizeClass] - 1;
  Buffer &buffer = buffers[position];
  if (!buffer.address && !claimSlab(buffer) &&
      !addSlab(buffer, location, bytes))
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
  buffer.isFree = true;
  if (!isInCall) {
    SlabsLock lock;
    (*slabs)[buffer.slab].state = Slab::Returned;
    buffer.address = 0;
    return;
  }
  cache(position);
  if (device.driver.lend)
    device.queue.append(Lend{buffer.address, 0}, /*takesTime=*/false);
}
