//===- Memory.h - A context's device memory ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DEVICE_MEMORY_H
#define AUTODIFF_LIB_RUNTIME_DEVICE_MEMORY_H

#include "../Vector.h"
#include "Driver.h"

namespace autodiff::runtime {

class Device;

inline cuda::Address toAddress(const void *pointer) {
  return reinterpret_cast<cuda::Address>(pointer);
}
/// The address of the elements for which a block from `allocate` stands.
inline void *getElements(void *block) { return *static_cast<void **>(block); }

/// A freed buffer is cached for the next request of its size. Reusing it needs
/// no synchronization, because the stream orders all its uses. Every call finds
/// the cache in the same order, so that equal calls get equal addresses.
///
/// When the device runs out of memory, all pools of the process that are not in
/// a call give their caches back.
class MemoryPool {
public:
  explicit MemoryPool(Device &device) : device(device) {}

  void beginCall();
  /// Returns the most bytes that the call had allocated at once.
  size_t endCall();
  /// Frees everything. No buffer may be in use.
  void close();

  /// Returns a reference-counted host block that stands for `bytes` on the
  /// device, or fails the call and returns null.
  void *allocate(const char *location, size_t bytes);
  /// Memory that stays until `close`, or 0 if the call has failed.
  cuda::Address reserve(const char *location, size_t bytes);

private:
  struct Buffer {
    /// 0 if the memory was given back.
    cuda::Address address;
    size_t bytes;
    unsigned sizeClass;
    bool isFree;
    /// The position of the next free buffer of its class, plus 1.
    size_t next;
  };
  struct Proxy;

  cuda::Address allocateFromDriver(const char *location, size_t capacity,
                                   size_t wanted);
  void cache(size_t position);
  void release(size_t position);
  void giveBack();

  Device &device;
  Vector<Buffer> buffers;
  Vector<cuda::Address> reserved;
  size_t firstFree[Arena::kNumSizeClasses] = {};
  size_t liveBytes = 0, peakBytes = 0, earlierBytes = 0;
  /// Another thread may use the pool while this is false, under the lock.
  bool isInCall = false, isListed = false;
  MemoryPool *nextPool = nullptr;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DEVICE_MEMORY_H
