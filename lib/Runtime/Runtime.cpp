//===- Runtime.cpp - Contexts and results ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Runtime.h"

#include "Call.h"
#include "Cores.h"

#include <cstdlib>
#include <memory>

using namespace autodiff::runtime;

int32_t autodiffAbiVersion() { return AUTODIFF_ABI_VERSION; }

AutodiffContext *autodiffContextCreate(int32_t threads) {
  auto *context = static_cast<AutodiffContext *>(
      std::aligned_alloc(alignof(AutodiffContext), sizeof(AutodiffContext)));
  if (!context)
    return nullptr;
  return std::construct_at(
      context,
      std::min(threads > 0 ? threads : countUsableCores(), kMaxThreads));
}

void autodiffContextDestroy(AutodiffContext *context) {
  if (!context)
    return;
  context->arena.freeAll(context->results);
  if (context->device)
    context->device->destroy(context->device);
  if (context->patterns)
    context->patterns->destroy(context->patterns);
  std::destroy_at(context);
  std::free(context);
}

void autodiffContextInterrupt(AutodiffContext *context) {
  context->isInterrupted.store(true, std::memory_order_relaxed);
}

const char *autodiffContextError(const AutodiffContext *context) {
  return context->error;
}

size_t autodiffContextPeakBytes(const AutodiffContext *context) {
  return context->peakBytes;
}

void autodiffContextSetDriver(AutodiffContext *context, const char *path) {
  context->driver = path;
}

void autodiffContextSetStream(AutodiffContext *context, int32_t device,
                              void *stream, int32_t isAsynchronous) {
  context->deviceNumber = device;
  context->stream = stream;
  context->isAsynchronous = isAsynchronous;
}

void autodiffContextSetPlacement(AutodiffContext *context,
                                 const uint8_t *isOnDevice) {
  context->isOnDevice = isOnDevice;
}

double autodiffContextDeviceSeconds(const AutodiffContext *context) {
  return context->deviceSeconds;
}

void autodiffContextSetObserver(AutodiffContext *context,
                                AutodiffObserver observer, void *closure) {
  context->observer = observer;
  context->observerClosure = closure;
}

void autodiffTensorRelease(AutodiffContext *context, AutodiffTensor *result) {
  if (result->owner)
    context->arena.free(Block::of(result->owner));
  result->data = result->owner = nullptr;
}

size_t autodiffElementSize(AutodiffElementType type) {
  switch (type) {
  case AutodiffI1:
  case AutodiffI8:
    return 1;
  case AutodiffI16:
  case AutodiffF16:
  case AutodiffBF16:
    return 2;
  case AutodiffI32:
  case AutodiffF32:
    return 4;
  case AutodiffI64:
  case AutodiffF64:
  case AutodiffComplexF32:
    return 8;
  case AutodiffComplexF64:
    return 16;
  }
  return 0;
}
