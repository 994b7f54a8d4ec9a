//===- Device.h - A context's state on a GPU --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DEVICE_DEVICE_H
#define AUTODIFF_LIB_RUNTIME_DEVICE_DEVICE_H

#include "Memory.h"
#include "Queue.h"
#include "autodiff/Runtime/Device.h"

#include <memory>

namespace autodiff::runtime {

/// What a part of the runtime keeps for a context. It is made at first use, so
/// that a program links only the parts that it needs.
struct Attachment {
  void (*destroy)(Device &device, Attachment *self);
  Attachment *next;
};

/// An `AutodiffContext` works in the primary CUDA context of one device, which
/// is current only during a call.
class Device : public DeviceHandle {
public:
  /// Returns the current call's device, ready for use, or fails the call and
  /// returns null.
  static Device *get();

  /// Returns the attachment of type `T`, or fails the call and returns null.
  /// `T` is constructed from the device, and has the member `close(device)`.
  template <typename T>
  T *getAttachment();

  void write(const void *host, cuda::Address to, size_t bytes);
  /// `host` is filled in by the next `wait`.
  void read(cuda::Address from, void *host, size_t bytes);
  void copy(cuda::Address from, cuda::Address to, size_t bytes);
  /// Waits for all work, and fails the call if a kernel has failed.
  void wait();

  /// Returns the number of the next launch, and notes its `checks` if it has
  /// any.
  uint64_t numberLaunch(const char *location, const char *checks);

  /// These bracket the work that `autodiffContextDeviceSeconds` reports.
  void startTimer();
  void stopTimer();

  /// Whether `id` is known to name the stream of the current call.
  bool isStream(StreamId id) const { return id && id == streamId; }

  Driver driver;
  cuda::Handle context = nullptr;
  /// The stream of the current call, and the one that it has by default.
  cuda::Handle stream = nullptr, ownStream = nullptr;
  StreamId streamId;
  cuda::Address failureRecord = 0;
  Queue queue{*this};
  MemoryPool memory{*this};

private:
  /// A launch that has checks, and whose outcome is not yet known.
  struct Pending {
    const char *location, *checks;
  };
  /// A copy from `staging` to the host that the next `wait` makes.
  struct Delivery {
    const void *from;
    void *to;
    size_t bytes;
  };

  bool open();
  bool enter();
  size_t leave();
  void close();
  void *stage(size_t bytes);

  static constexpr size_t kMaxPending = 4096, kStagingBytes = 256 << 10;

  int32_t deviceNumber = 0;
  int ordinal = 0;
  bool isEntered = false, isRecordClean = false;
  /// Whether the timer has stopped, and whether the last call left work behind.
  bool isTimed = false, isBusy = false;
  cuda::Handle start = nullptr, end = nullptr;
  /// Pinned host memory, through which small copies stay asynchronous. It is
  /// handed out in order until the next `wait`.
  void *staging = nullptr;
  size_t stagedBytes = 0;
  Vector<Delivery> deliveries;
  Vector<Pending> pending;
  Attachment *attachments = nullptr;
};

template <typename T>
T *Device::getAttachment() {
  void (*destroy)(Device &, Attachment *) = [](Device &device,
                                               Attachment *self) {
    T *own = static_cast<T *>(self);
    own->close(device);
    dispose(own);
  };
  for (Attachment *other = attachments; other; other = other->next)
    if (other->destroy == destroy)
      return static_cast<T *>(other);
  T *own = create<T>(*this);
  if (own) {
    own->destroy = destroy;
    own->next = std::exchange(attachments, own);
  }
  return own;
}

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DEVICE_DEVICE_H
