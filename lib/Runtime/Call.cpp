//===- Call.cpp - Calls, their memory and their failures ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Call.h"

#include "Strides.h"

#include <alloca.h>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <optional>
#include <sched.h>

using namespace autodiff::runtime;

using Shape = std::span<const int64_t>;

//===----------------------------------------------------------------------===//
// Failures
//===----------------------------------------------------------------------===//

Message &Message::operator<<(std::span<const char> part) {
  size_t length = std::min(part.size(), sizeof text - 1 - size);
  std::memcpy(text + size, part.data(), length);
  size += length;
  return *this;
}

Message &Message::operator<<(const char *part) {
  return *this << std::span(part, std::strlen(part));
}

Message &Message::operator<<(int64_t value) {
  char digits[24];
  std::snprintf(digits, sizeof digits, "%" PRId64, value);
  return *this << digits;
}

/// Appends `2x3`. In a signature, a negative extent is written `?`.
static void printShape(Message &message, Shape shape, bool isSignature) {
  if (shape.empty())
    message << "()";
  for (const int64_t &extent : shape) {
    if (&extent != shape.data())
      message << "x";
    if (isSignature && extent < 0)
      message << "?";
    else
      message << extent;
  }
}

void Frame::fail(AutodiffStatus status, const char *location,
                 const Message &cause) {
  while (call.isReporting.test_and_set(std::memory_order_acquire))
    sched_yield();
  if (!hasFailed()) {
    call.failedTask.store(task, std::memory_order_relaxed);
    call.status = status;
    Message error;
    error << (location ? location : call.location) << ": error: " << cause.text;
    std::memcpy(call.context->error, error.text, sizeof error.text);
  }
  call.isReporting.clear(std::memory_order_release);
}

void Frame::failToAllocate(size_t bytes, const char *location) {
  fail(AutodiffOutOfMemory, location,
       Message() << "out of memory: cannot allocate " << int64_t(bytes)
                 << " bytes");
}

void autodiffRtFail(const char *location, const char *message,
                    const int64_t *values, int64_t count) {
  if (DeviceHandle *device =
          Frame::current().call.context->getExtension().device)
    device->waitForChecks(device);
  Message cause;
  for (int64_t value : std::span(values, count)) {
    const char *hole = std::strstr(message, "{}");
    if (!hole)
      break;
    cause << std::span(message, hole) << value;
    message = hole + 2;
  }
  Frame::current().fail(AutodiffCheckFailed, location, cause << message);
}

void autodiffRtLocate(const char *location) {
  if (location)
    Frame::current().call.location = location;
}

void autodiffRtEndKernel(int64_t kernel, int64_t bytes) {
  const Call &call = Frame::current().call;
  if (call.context->observer)
    call.context->observer(call.context->observerClosure, kernel, call.location,
                           bytes);
}

void *autodiff::runtime::reallocate(void *memory, size_t count,
                                    size_t elementSize) {
  void *moved = reallocarray(memory, std::max<size_t>(count, 1), elementSize);
  if (!moved)
    Frame::current().fail(AutodiffOutOfMemory, nullptr,
                          Message() << "out of memory");
  return moved;
}

void autodiff::runtime::runInOwnCall(void (*body)(void *), void *closure) {
  AutodiffContext context(/*threads=*/1);
  context.isTemporary = true;
  Call call{&context, "autodiff"};
  Frame frame(call, context.arena);
  body(closure);
  if (frame.hasFailed())
    std::fprintf(stderr, "%s\n", context.error);
}

[[gnu::cold, gnu::noinline]] static void failWithText(AutodiffStatus status,
                                                      const char *cause) {
  Frame::current().fail(status, nullptr, Message() << cause);
}

bool autodiffRtFailed() {
  Frame &frame = Frame::current();
  if (frame.call.context->isInterrupted.load(std::memory_order_relaxed))
    failWithText(AutodiffInterrupted, "the call was interrupted");
  return frame.hasFailed();
}

/// Returns the end of this thread's stack, which is reserved for kernels and
/// libraries. It is empty if the system does not report the stack's bounds.
static std::span<char> findStackReserve() {
  void *lowest = nullptr;
  size_t bytes = 0;
#ifdef __linux__
  if (pthread_attr_t traits; pthread_getattr_np(pthread_self(), &traits) == 0) {
    pthread_attr_getstack(&traits, &lowest, &bytes);
    pthread_attr_destroy(&traits);
  }
#endif
  return {static_cast<char *>(lowest), std::min<size_t>(bytes / 4, 4 << 20)};
}

void autodiffRtPoll() {
  static constinit thread_local std::optional<std::span<char>> reserve;
  if (!reserve)
    reserve = findStackReserve();
  // A coroutine's stack lies elsewhere, and goes unchecked.
  if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) -
          reinterpret_cast<uintptr_t>(reserve->data()) <
      reserve->size())
    failWithText(AutodiffOutOfMemory,
                 "the stack is full; is there endless recursion?");
  autodiffRtFailed();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// The bytes of an array, or -1 if an extent is negative or they overflow.
static int64_t getBytes(int64_t elementSize, Shape shape) {
  int64_t bytes = elementSize;
  bool overflows = false, isEmpty = false;
  for (int64_t extent : shape) {
    if (extent < 0)
      return -1;
    isEmpty |= extent == 0;
    overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
  }
  return overflows && !isEmpty ? -1 : bytes;
}

[[gnu::cold, gnu::noinline]] static void failForShape(const char *location,
                                                      Shape shape) {
  bool isNegative = std::ranges::min(shape) < 0;
  Message cause;
  cause << (isNegative ? "" : "out of memory: ") << "a tensor of shape ";
  printShape(cause, shape, /*isSignature=*/false);
  cause << (isNegative ? " has a negative extent" : " is too large");
  Frame::current().fail(isNegative ? AutodiffCheckFailed : AutodiffOutOfMemory,
                        location, cause);
}

int64_t autodiff::runtime::getArrayBytes(const char *location,
                                         int64_t elementSize, Shape shape) {
  int64_t bytes = getBytes(elementSize, shape);
  if (bytes < 0)
    failForShape(location, shape);
  return bytes;
}

void *autodiffRtAllocate(const char *location, int64_t elementSize,
                         const int64_t *extents, int64_t rank) {
  int64_t bytes = getArrayBytes(location, elementSize, Shape(extents, rank));
  return bytes < 0 ? nullptr : Frame::current().allocate(bytes, location);
}

static_assert(offsetof(Block, references) ==
              sizeof(Block) + AutodiffRtReferencesOffset);

void autodiffRtRetain(void *block) {
  if (block)
    ++Block::of(block)->references;
}

void autodiffRtRelease(void *block) {
  if (block && --Block::of(block)->references == 0)
    Frame::current().free(block);
}

/// A new block that holds the `bytes` at `data`. Null if the call fails.
static void *copyToBlock(const char *location, const void *data,
                         int64_t bytes) {
  void *copy = Frame::current().allocate(bytes, location);
  if (copy)
    copyBytes(copy, data, bytes);
  return copy;
}

void *autodiffRtMakeUnique(const char *location, void *block, const void *data,
                           int64_t bytes) {
  if (block && block == data && Block::of(block)->references == 1)
    return block;
  void *copy = copyToBlock(location, data, bytes);
  autodiffRtRelease(block);
  return copy;
}

//===----------------------------------------------------------------------===//
// Tasks
//===----------------------------------------------------------------------===//

namespace {
struct Launch {
  Call &call;
  void (*task)(void *closure, int64_t index, void *scratch);
  void *closure;
  int64_t scratchBytes;
  void *callerScratch;
};
} // namespace

/// Runs tasks of a launch on one thread, until none are left.
static void runTasks(void *closure, WorkQueue &queue, Arena *ownArena) {
  const Launch &launch = *static_cast<Launch *>(closure);
  Frame frame(launch.call, ownArena ? *ownArena : launch.call.context->arena);
  frame.isInTask = true;
  void *scratch = launch.callerScratch;
  if (scratch && ownArena)
    scratch = frame.allocate(launch.scratchBytes, nullptr);
  for (int64_t begin, end; queue.take(begin, end);)
    for (frame.task = begin; frame.task < end && !frame.hasFailed();
         ++frame.task)
      launch.task(launch.closure, frame.task, scratch);
}

static void runOnThreads(Launch &launch, int64_t count) {
  launch.call.context->pool.run(runTasks, &launch, count);
  // Make the failure visible to the whole call, whichever task raised it.
  if (launch.call.status != AutodiffSuccess)
    launch.call.failedTask = 0;
}

static void runInTurn(Frame &frame, const Launch &launch, int64_t count) {
  for (int64_t index = 0; index < count && !frame.hasFailed(); ++index)
    launch.task(launch.closure, index, launch.callerScratch);
}

void autodiffRtLaunch(void (*task)(void *closure, int64_t index, void *scratch),
                      void *closure, int64_t count, int64_t scratchBytes) {
  Frame &frame = Frame::current();
  void *scratch = nullptr;
  if (count <= 0 || frame.hasFailed())
    return;
  if (scratchBytes) {
    scratch = frame.allocate(scratchBytes, nullptr);
    if (!scratch)
      return;
  }

  Launch launch{frame.call, task, closure, scratchBytes, scratch};
  if (count == 1 || frame.getNumThreads() == 1) {
    runInTurn(frame, launch, count);
  } else if (count > SmallLaunches::kMostTasks) {
    runOnThreads(launch, count);
  } else {
    SmallLaunches &small = frame.call.context->getExtension().smallLaunches;
    auto key =
        SmallLaunches::getKey(reinterpret_cast<const void *>(task), count);
    small.beginLaunch();
    if (small.askForThreads(key, count))
      runOnThreads(launch, count);
    else
      runInTurn(frame, launch, count);
    small.endLaunch(key);
  }
  if (scratch)
    frame.free(scratch);
}

//===----------------------------------------------------------------------===//
// Entry and exit
//===----------------------------------------------------------------------===//

namespace {
/// An argument or a result of a signature.
struct Parameter {
  /// Decodes the parameter at `cursor`, and moves past it.
  explicit Parameter(const int64_t *&cursor)
      : type(AutodiffElementType(cursor[0])), shape(cursor + 2, cursor[1]) {
    cursor += 2 + shape.size();
  }

  AutodiffElementType type;
  Shape shape;
};
} // namespace

static const char *getName(int32_t elementType) {
  static constexpr const char *kNames[] = {
      "i1",   "i8",  "i16", "i32",          "i64",         "f16",
      "bf16", "f32", "f64", "complex<f32>", "complex<f64>"};
  return size_t(elementType) < std::size(kNames) ? kNames[elementType]
                                                 : "unknown";
}

static bool hasShape(const AutodiffTensor &tensor, Shape shape) {
  return size_t(tensor.rank) == shape.size() &&
         std::equal(shape.begin(), shape.end(), tensor.shape,
                    [](int64_t wanted, int64_t extent) {
                      return wanted < 0 ? extent >= 0 : extent == wanted;
                    });
}

int64_t autodiff::runtime::getTensorBytes(const AutodiffTensor &tensor) {
  auto type = AutodiffElementType(tensor.elementType & ~AUTODIFF_STRIDED);
  return getBytes(int64_t(autodiffElementSize(type)),
                  Shape(tensor.shape, tensor.rank));
}

static bool matches(const AutodiffTensor &argument,
                    const Parameter &parameter) {
  if (argument.elementType != parameter.type ||
      !hasShape(argument, parameter.shape))
    return false;
  int64_t bytes = getTensorBytes(argument);
  return bytes == 0 || (bytes > 0 && argument.data);
}

[[gnu::cold, gnu::noinline]] static void
failForArgument(int64_t position, const AutodiffTensor &argument,
                const Parameter &parameter) {
  Message cause;
  cause << "argument " << position;
  if (argument.elementType != parameter.type) {
    cause << " has element type " << getName(argument.elementType)
          << ", but the function takes " << getName(parameter.type);
  } else if (!hasShape(argument, parameter.shape)) {
    if (argument.rank < 0 || argument.rank > AUTODIFF_MAX_RANK) {
      cause << " has rank " << int64_t(argument.rank);
    } else {
      cause << " has shape ";
      printShape(cause, Shape(argument.shape, argument.rank), false);
    }
    cause << ", but the function takes ";
    printShape(cause, parameter.shape, /*isSignature=*/true);
  } else {
    cause << (argument.data ? " has more elements than memory can hold"
                            : " has no data");
  }
  Frame::current().fail(AutodiffBadArgument, nullptr, cause);
}

/// Checks an argument that does not match `parameter` as it is, which is right
/// only if it has strides.
[[gnu::noinline]] static void checkStrided(int64_t position,
                                           const AutodiffTensor &argument,
                                           const Parameter &parameter) {
  if (AutodiffTensor plain = dropStrides(argument); !matches(plain, parameter))
    failForArgument(position, plain, parameter);
  else if (!StridedLayout::of(argument))
    Frame::current().fail(AutodiffBadArgument, nullptr,
                          Message() << "argument " << position
                                    << (argument.owner
                                            ? " has strides beyond any memory"
                                            : " has null for its strides"));
}

/// Returns `arguments` with those on the host made contiguous. The copies last
/// as long as the frame.
[[gnu::noinline]] static const AutodiffTensor *
packOnHost(std::span<const AutodiffTensor> arguments,
           const uint8_t *isOnDevice) {
  Frame &frame = Frame::current();
  auto *packed = static_cast<AutodiffTensor *>(
      frame.allocate(arguments.size_bytes(), nullptr));
  for (size_t i = 0; i < arguments.size() && !frame.hasFailed(); ++i) {
    bool stays = isOnDevice && isOnDevice[i];
    packed[i] = stays ? arguments[i] : dropStrides(arguments[i]);
    std::optional layout = StridedLayout::of(arguments[i]);
    if (stays || !layout || layout->isContiguous())
      continue;
    packed[i].data = frame.allocate(getTensorBytes(packed[i]), nullptr);
    if (packed[i].data)
      layout->pack(packed[i].data, arguments[i].data);
  }
  return packed;
}

/// Gives `result` a block of its own.
static void unshare(AutodiffTensor &result) {
  if (result.owner && Block::of(result.owner)->references == 1)
    return;
  result.data = copyToBlock(nullptr, result.data, getTensorBytes(result));
  autodiffRtRelease(result.owner);
  result.owner = result.data;
}

AutodiffStatus autodiffRtInvoke(AutodiffContext *context,
                                void (*body)(const AutodiffTensor *arguments,
                                             AutodiffTensor *results),
                                const char *location, const int64_t *signature,
                                const AutodiffTensor *arguments,
                                AutodiffTensor *results) {
  context->isInterrupted.store(false, std::memory_order_relaxed);
  Extension &extension = context->getExtension();
  ++extension.numCalls;
  Call call{context, location ? location : "autodiff"};
  call.lent = std::exchange(extension.lent, {});
  Frame frame(call, context->arena);
  size_t earlierBytes = context->arena.getLiveBytes();
  size_t outerPeak = context->arena.beginPeak();

  std::span outputs(results, signature[1]);
  const int64_t *cursor = signature + 2;
  bool arePlain = true;
  for (int64_t i = 0; i < signature[0]; ++i) {
    if (Parameter parameter(cursor); !matches(arguments[i], parameter)) {
      checkStrided(i, arguments[i], parameter);
      arePlain = false;
    }
  }

  if (!std::exchange(extension.takesPlacement, false) && extension.isOnDevice)
    failWithText(AutodiffBadArgument,
                 "this function takes and returns only host memory");
  if (!arePlain && !frame.hasFailed())
    arguments =
        packOnHost(std::span(arguments, signature[0]), extension.isOnDevice);
  // A body on a device needs the types of its results. Any body may overwrite
  // them.
  auto setTypes = [outputs](const int64_t *next) {
    for (AutodiffTensor &result : outputs) {
      Parameter parameter(next);
      result.elementType = parameter.type;
      result.rank = static_cast<int32_t>(parameter.shape.size());
    }
  };
  setTypes(cursor);
  extension.smallLaunches.beginCall(reinterpret_cast<const void *>(body));
  if (!frame.hasFailed())
    body(arguments, results);
  extension.smallLaunches.endCall();
  setTypes(cursor);
  for (size_t i = 0; i < outputs.size() && !frame.hasFailed(); ++i)
    if (outputs[i].owner || i >= call.lent.size() ||
        outputs[i].data != call.lent[i].data)
      unshare(outputs[i]);
  size_t deviceBytes =
      extension.device ? extension.device->endCall(extension.device) : 0;
  for (AutodiffTensor &result : outputs) {
    if (frame.hasFailed()) {
      result.data = result.owner = nullptr;
    } else if (result.owner) {
      Block::of(result.owner)->unlink();
      Block::of(result.owner)->linkInto(context->results);
    }
  }
  context->peakBytes =
      context->arena.endPeak(outerPeak) - earlierBytes + deviceBytes;
  return call.status;
}

/// The size of an argument that is not yet checked, or 0 if it is malformed.
static int64_t guessBytes(const AutodiffTensor &argument) {
  bool hasRank = argument.rank >= 0 && argument.rank <= AUTODIFF_MAX_RANK;
  return hasRank ? std::max<int64_t>(getTensorBytes(argument), 0) : 0;
}

/// The same for its layout.
static StridedLayout guessLayout(const AutodiffTensor &argument) {
  return (guessBytes(argument) ? StridedLayout::of(argument) : std::nullopt)
      .value_or(StridedLayout());
}

/// Whether the spans of two arguments share a byte. One that is malformed
/// shares none.
static bool overlap(const AutodiffTensor &a, const AutodiffTensor &b) {
  auto getRange = [](const AutodiffTensor &tensor) {
    auto start = reinterpret_cast<uintptr_t>(tensor.data);
    if (hasStrides(tensor)) {
      StridedLayout layout = guessLayout(tensor);
      return std::pair(start + layout.begin, start + layout.end);
    }
    return std::pair(start, start + guessBytes(tensor));
  };
  auto [aBegin, aEnd] = getRange(a);
  auto [bBegin, bEnd] = getRange(b);
  return std::max(aBegin, bBegin) < std::min(aEnd, bEnd);
}

AutodiffStatus autodiffRtInvokeInPlace(
    AutodiffContext *context,
    void (*body)(const AutodiffTensor *arguments, AutodiffTensor *results),
    const char *location, const int64_t *signature,
    const AutodiffTensor *arguments, AutodiffTensor *results) {
  std::span written(signature + 1, signature[0]);
  signature += 1 + written.size();
  size_t numResults = signature[1] - written.size();
  std::fill_n(results, numResults, AutodiffTensor());
  auto refuse = [&](const Message &cause) {
    Call call{context, location ? location : "autodiff"};
    Frame(call, context->arena).fail(AutodiffBadArgument, nullptr, cause);
    return call.status;
  };
  for (int64_t buffer : written) {
    if (hasStrides(arguments[buffer]) &&
        !guessLayout(arguments[buffer]).isContiguous())
      return refuse(Message() << "argument " << buffer
                              << " is written, and must be contiguous");
    for (int64_t other = 0; other < signature[0]; ++other)
      if (other != buffer && overlap(arguments[buffer], arguments[other]))
        return refuse(Message() << "arguments " << buffer << " and " << other
                                << " overlap, and the first is written");
  }

  auto *all = static_cast<AutodiffTensor *>(
      alloca(signature[1] * sizeof(AutodiffTensor)));
  AutodiffStatus status =
      autodiffRtInvoke(context, body, location, signature, arguments, all);
  if (status != AutodiffSuccess)
    return status;
  std::copy_n(all, numResults, results);
  all += numResults;
  for (int64_t buffer : written) {
    if (int64_t bytes = getTensorBytes(arguments[buffer]))
      std::memcpy(arguments[buffer].data, all->data, bytes);
    autodiffTensorRelease(context, all++);
  }
  return status;
}
