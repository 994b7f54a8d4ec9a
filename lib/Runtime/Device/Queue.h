//===- Queue.h - Commands that may replay as a CUDA graph -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DEVICE_QUEUE_H
#define AUTODIFF_LIB_RUNTIME_DEVICE_QUEUE_H

#include "../Vector.h"
#include "Driver.h"

namespace autodiff::runtime {

class Device;

/// Collects commands in batches, and sends each batch to a stream. A batch that
/// has been seen before, byte for byte, becomes a graph, and from then on costs
/// one launch. So the compiler need not prove that a plan is static: other
/// shapes, branches or addresses just make another batch.
class Queue {
public:
  /// Puts the work that `payload` describes in `stream`. It must depend on
  /// nothing else that can change. It returns false if it has failed the call.
  using Issue = bool (*)(Device &device, void *payload, cuda::Handle stream);

  explicit Queue(Device &device) : device(device) {}

  /// Appends a command, and returns its payload of `bytes` zeros to fill in, or
  /// null if the call has failed. Only commands that `takeTime` count towards
  /// the size of a batch.
  void *append(Issue issue, size_t bytes, bool takesTime = true);

  /// Appends `command`, which has the member `issue(device, stream)`.
  template <typename Command>
  void append(const Command &command, bool takesTime = true) {
    static_assert(std::has_unique_object_representations_v<Command>,
                  "padding would make equal commands differ");
    auto issue = [](Device &device, void *payload, cuda::Handle stream) {
      return static_cast<Command *>(payload)->issue(device, stream);
    };
    if (void *payload = append(issue, sizeof command, takesTime))
      std::memcpy(payload, &command, sizeof command);
  }

  /// Sends the current batch. Returns false if the call has failed.
  bool flush();
  void discard();
  /// Forgets all graphs.
  void clear();

private:
  /// A batch that was sent. Only the second sending fills in `words` and
  /// `graph`, and the graph stays null if the driver cannot make one.
  struct Batch {
    uint64_t hash, lastUse;
    uint64_t *words;
    size_t numWords;
    cuda::Handle graph;
  };

  bool issueAll(cuda::Handle stream);
  cuda::Handle capture();
  cuda::Handle findGraph();
  void forget(Batch &batch);

  static constexpr size_t kMaxCommands = 256, kMinCommands = 3,
                          kMaxBatches = 256;

  Device &device;
  /// Each command is its `Issue`, the words of its payload, and that payload.
  Vector<uint64_t> words;
  size_t numCommands = 0;
  Vector<Batch> batches;
  uint64_t clock = 0;
  const bool usesGraphs = !isDisabled("graphs");
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DEVICE_QUEUE_H
