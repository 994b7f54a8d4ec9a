//===- Queue.cpp - Commands that may replay as a CUDA graph ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Device.h"

using namespace autodiff;
using namespace autodiff::runtime;

void *Queue::append(Issue issue, size_t bytes, bool takesTime) {
  if (takesTime && numCommands == kMaxCommands && !flush())
    return nullptr;
  size_t count = (bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
  uint64_t *command = words.grow(2 + count);
  if (!command)
    return nullptr;
  command[0] = std::bit_cast<uint64_t>(issue);
  command[1] = count;
  numCommands += takesTime;
  return command + 2;
}

bool Queue::issueAll(cuda::Handle stream) {
  for (uint64_t *command = words.begin(); command != words.end();
       command += 2 + command[1])
    if (!std::bit_cast<Issue>(command[0])(device, command + 2, stream))
      return false;
  return true;
}

/// The caller's stream may be one that cannot capture, so this uses the
/// context's own.
cuda::Handle Queue::capture() {
  const Driver &driver = device.driver;
  cuda::Handle graph = nullptr, executable = nullptr;
  if (driver.beginCapture(device.ownStream, cuda::kRelaxedCapture))
    return nullptr;
  bool isWhole = issueAll(device.ownStream);
  if (driver.endCapture(device.ownStream, &graph))
    return nullptr;
  if (isWhole && driver.instantiate(&executable, graph, /*flags=*/0))
    executable = nullptr;
  driver.destroyGraph(graph);
  return executable;
}

void Queue::forget(Batch &batch) {
  // The driver keeps a graph until its launches have ended.
  if (batch.graph)
    device.driver.destroyExecutable(batch.graph);
  std::free(batch.words);
  batch = {};
}

cuda::Handle Queue::findGraph() {
  uint64_t hash = 0;
  for (uint64_t word : words)
    hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15;
  Batch *batch = std::ranges::find(batches, hash, &Batch::hash);
  if (batch == batches.end()) {
    batch = batches.size() < kMaxBatches
                ? batches.grow()
                : std::ranges::min_element(batches, {}, &Batch::lastUse);
    if (batch) {
      forget(*batch);
      batch->hash = hash;
      batch->lastUse = ++clock;
    }
    return nullptr;
  }
  batch->lastUse = ++clock;
  if (!batch->words) {
    batch->words =
        static_cast<uint64_t *>(std::malloc(words.size() * sizeof(uint64_t)));
    if (!batch->words)
      return nullptr;
    std::ranges::copy(words, batch->words);
    batch->numWords = words.size();
    batch->graph = capture();
  }
  return std::ranges::equal(words, std::span(batch->words, batch->numWords))
             ? batch->graph
             : nullptr;
}

bool Queue::flush() {
  Frame &frame = Frame::current();
  cuda::Handle graph =
      usesGraphs && numCommands >= kMinCommands && !frame.hasFailed()
          ? findGraph()
          : nullptr;
  bool isSent = !frame.hasFailed() &&
                (graph ? device.driver.check(
                             device.driver.launchGraph(graph, device.stream),
                             "in a kernel")
                       : issueAll(device.stream));
  discard();
  return isSent;
}

void Queue::discard() {
  words.truncate(0);
  numCommands = 0;
}

void Queue::clear() {
  for (Batch &batch : batches)
    forget(batch);
  batches.truncate(0);
}
