//===- Hosts.cpp - Calls to the host, and into its arrays -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"
#include "autodiff/Runtime/Library.h"

#include <algorithm>
#include <alloca.h>

using namespace autodiff::runtime;

void autodiffContextSetCallback(AutodiffContext *context,
                                AutodiffCallback callback, void *closure) {
  Extension &extension = context->getExtension();
  extension.callback = callback;
  extension.callbackClosure = closure;
}

void autodiffContextSetParallel(AutodiffContext *context,
                                AutodiffParallel parallel) {
  context->pool.useHostThreads(parallel);
}

void autodiffRtCallback(int64_t site, const int64_t *x, int64_t size,
                        int64_t count, int64_t *out) {
  runLibrary([=] {
    Frame &frame = Frame::current();
    Extension &extension = frame.call.context->getExtension();
    Message cause;
    if (!extension.callback)
      frame.fail(AutodiffCheckFailed, nullptr,
                 cause << "the program has reached a callback, which this host "
                          "does not serve");
    else if (extension.callback(extension.callbackClosure, site, x, size, out,
                                count, cause.text, sizeof cause.text - 1))
      frame.fail(AutodiffCheckFailed, nullptr, Message() << cause.text);
  });
}

static bool haveSameType(const AutodiffTensor &a, const AutodiffTensor &b) {
  return a.elementType == b.elementType && a.rank == b.rank &&
         std::equal(a.shape, a.shape + a.rank, b.shape);
}

AutodiffStatus autodiffCallInto(AutodiffFunction function,
                                AutodiffContext *context,
                                const AutodiffTensor *arguments,
                                const AutodiffTensor *results,
                                size_t numResults) {
  auto *own = static_cast<AutodiffTensor *>(
      alloca(numResults * sizeof(AutodiffTensor)));
  if (AutodiffStatus status = function(context, arguments, own))
    return status;
  Extension &extension = context->getExtension();
  Call call{context, "autodiff"};
  Frame frame(call, context->arena);
  if (int64_t i =
          std::mismatch(own, own + numResults, results, haveSameType).first -
          own;
      size_t(i) < numResults)
    frame.fail(AutodiffBadArgument, nullptr,
               Message() << "result " << i
                         << " has another type or shape than the array for it");
  for (size_t i = 0; i < numResults && !frame.hasFailed(); ++i) {
    if (own[i].data == results[i].data && !own[i].owner)
      continue;
    int64_t bytes = getTensorBytes(own[i]);
    // The block of a result on a device holds only its address.
    if (own[i].data != own[i].owner && extension.isOnDevice)
      extension.device->copyWithin(results[i].data, own[i].data, bytes);
    else
      copyBytes(results[i].data, own[i].data, bytes);
  }
  if (extension.isOnDevice)
    extension.device->endCall(extension.device);
  for (AutodiffTensor &result : std::span(own, numResults))
    autodiffTensorRelease(context, &result);
  return call.status;
}

AutodiffStatus autodiffRtLendAndCall(AutodiffFunction function,
                                     AutodiffContext *context,
                                     const AutodiffTensor *arguments,
                                     const AutodiffTensor *results,
                                     size_t numResults) {
  Extension &extension = context->getExtension();
  if (!extension.isOnDevice)
    extension.lent = {results, numResults};
  AutodiffStatus status =
      autodiffCallInto(function, context, arguments, results, numResults);
  extension.lent = {};
  return status;
}

void *autodiffRtBorrowResult(int64_t position, int64_t elementSize,
                             int64_t count) {
  std::span lent = Frame::current().call.lent;
  if (position >= std::ssize(lent))
    return nullptr;
  const AutodiffTensor &array = lent[position];
  int64_t bytes = getTensorBytes(array);
  bool fits = bytes % elementSize == 0 && bytes / elementSize == count &&
              reinterpret_cast<uintptr_t>(array.data) % kCacheLine == 0;
  return fits ? array.data : nullptr;
}
