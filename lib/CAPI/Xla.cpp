//===- Xla.cpp - Executables as custom calls of XLA -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff-c/Execution.h"
#include "autodiff/Runtime/Support.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace {
/// The leading fields of the structures of XLA's C interface, version 0.3. A
/// later minor version only appends to them.
namespace xla {
constexpr int kMajorVersion = 0, kMinorVersion = 3, kMetadataExtension = 1;
enum Code : int {
  InvalidArgument = 3,
  ResourceExhausted = 8,
  FailedPrecondition = 9
};

struct Extension {
  size_t size;
  int type;
  Extension *next;
};
struct Header {
  size_t size;
  Extension *extension;
};
struct Version {
  Header header;
  int major, minor;
};
struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
  int64_t stateType;
};
struct MetadataExtension {
  Extension base;
  Metadata *metadata;
};
struct Failure {
  Header header;
  const char *message;
  Code code;
};
template <typename Answer>
struct Question {
  Header header;
  void *context;
  Answer answer;
};
struct Api {
  Header header;
  Version version;
  const void *internal;
  void *(*createError)(Failure *);
  void *unusedBeforeStream[3];
  void *(*getStream)(Question<void *> *);
  void *unusedBeforeDevice[12];
  void *(*getDevice)(Question<int32_t> *);
};
struct Buffer {
  Header header;
  int elementType;
  void *data;
  int64_t rank, *shape;
};
struct Buffers {
  Header header;
  int64_t count;
  int *kinds;
  Buffer **buffers;
};
struct Scalar {
  int type;
  int64_t *value;
};
struct Attributes {
  Header header;
  int64_t count;
  int *kinds;
  void **names;
  Scalar **values;
};
struct CallFrame {
  Header header;
  const Api *api;
  void *context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};
} // namespace xla

using Tensors = llvm::SmallVector<AutodiffTensor, 0>;

/// A context, and the descriptions of the arrays of its call.
struct Caller {
  std::unique_ptr<AutodiffContext, decltype(&autodiffContextDestroy)> context;
  Tensors arguments, results;
};

struct CustomCall {
  MlirAutodiffExecutable executable;
  int32_t threads;
  AutodiffCallback callback;
  void *closure;
  Tensors arguments = {}, results = {};
  /// The placement of an executable for a GPU. It is empty for the CPU.
  std::vector<uint8_t> isOnDevice = {};
  /// XLA may call from several threads at once, and each takes one of these.
  /// The key is their device.
  std::map<int32_t, llvm::SmallVector<Caller, 1>> idle = {};
};

struct CustomCalls {
  std::mutex mutex;
  std::map<int64_t, CustomCall> byKey;
};
} // namespace

/// XLA's threads may still run while the process exits, so this is never freed.
static CustomCalls &getCustomCalls() {
  static auto *calls = new CustomCalls;
  return *calls;
}

void mlirAutodiffXlaAdd(int64_t key, MlirAutodiffExecutable executable,
                        int32_t threads, AutodiffCallback callback,
                        void *closure) {
  CustomCall call{executable, threads, callback, closure};
  mlirAutodiffExecutableWalkSignature(
      executable,
      [](bool isResult, intptr_t, const AutodiffTensor *parts, void *data) {
        auto *own = static_cast<CustomCall *>(data);
        (isResult ? own->results : own->arguments).push_back(*parts);
      },
      &call);
  if (mlirAutodiffExecutableGetTarget(executable) != MlirAutodiffTargetCPU)
    call.isOnDevice.assign(call.arguments.size() + call.results.size(), true);
  std::scoped_lock lock(getCustomCalls().mutex);
  getCustomCalls().byKey.insert_or_assign(key, std::move(call));
}

void mlirAutodiffXlaRemove(int64_t key) {
  std::scoped_lock lock(getCustomCalls().mutex);
  getCustomCalls().byKey.erase(key);
}

/// Points `tensors` at XLA's buffers. The types were matched when the call was
/// lowered, and may differ in name: an unsigned integer is signless here.
static bool bindBuffers(Tensors &tensors, const xla::Buffers &given) {
  if (std::ssize(tensors) != given.count)
    return false;
  for (auto [tensor, buffer] :
       llvm::zip_equal(tensors, std::span(given.buffers, given.count)))
    tensor.data = buffer->data;
  return true;
}

void *mlirAutodiffXlaHandle(void *callFrame) {
  auto &frame = *static_cast<xla::CallFrame *>(callFrame);
  if (xla::Extension *asked = frame.header.extension;
      asked && asked->type == xla::kMetadataExtension) {
    xla::Metadata &metadata =
        *reinterpret_cast<xla::MetadataExtension *>(asked)->metadata;
    metadata = {metadata.size,
                {{sizeof(xla::Version), nullptr},
                 xla::kMajorVersion,
                 xla::kMinorVersion},
                0,
                0};
    return nullptr;
  }
  auto fail = [&](xla::Code code, const char *message) {
    xla::Failure failure{{sizeof(xla::Failure), nullptr}, message, code};
    return frame.api->createError(&failure);
  };

  CustomCalls &calls = getCustomCalls();
  std::unique_lock lock(calls.mutex);
  auto found = frame.attributes.count == 1
                   ? calls.byKey.find(*frame.attributes.values[0]->value)
                   : calls.byKey.end();
  if (found == calls.byKey.end())
    return fail(xla::InvalidArgument,
                "this process has not compiled that function with autodiff");
  CustomCall &call = found->second;
  xla::Question<void *> stream{
      {sizeof stream, nullptr}, frame.context, nullptr};
  xla::Question<int32_t> device{{sizeof device, nullptr}, frame.context, 0};
  if (!call.isOnDevice.empty()) {
    if (void *error = frame.api->getStream(&stream))
      return error;
    if (void *error = frame.api->getDevice(&device))
      return error;
  }
  auto &idle = call.idle[device.answer];
  Caller caller = !idle.empty() ? idle.pop_back_val()
                                : Caller{{mlirAutodiffExecutableCreateContext(
                                              call.executable, call.threads),
                                          autodiffContextDestroy},
                                         call.arguments,
                                         call.results};
  lock.unlock();
  AutodiffContext *context = caller.context.get();
  if (!context)
    return fail(xla::ResourceExhausted, "out of memory for a context");
  if (!bindBuffers(caller.arguments, frame.arguments) ||
      !bindBuffers(caller.results, frame.results))
    return fail(xla::InvalidArgument,
                "the custom call does not match its function");

  autodiffContextSetCallback(context, call.callback, call.closure);
  if (!call.isOnDevice.empty()) {
    autodiffContextSetPlacement(context, call.isOnDevice.data());
    autodiffContextSetStream(context, device.answer, stream.answer,
                             /*isAsynchronous=*/true);
  }
  AutodiffStatus status = autodiffRtLendAndCall(
      mlirAutodiffExecutableGetFunction(call.executable), context,
      caller.arguments.data(), caller.results.data(), caller.results.size());
  void *error = status == AutodiffSuccess ? nullptr
                                          : fail(status == AutodiffOutOfMemory
                                                     ? xla::ResourceExhausted
                                                     : xla::FailedPrecondition,
                                                 autodiffContextError(context));
  lock.lock();
  idle.push_back(std::move(caller));
  return error;
}
