//===- Strides.cpp - Copies, and arguments that have strides --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Strides.h"

#include "Call.h"

#include <cstring>

using namespace autodiff::runtime;

std::optional<StridedLayout> StridedLayout::of(const AutodiffTensor &argument) {
  StridedLayout layout;
  int64_t bytes = getTensorBytes(argument);
  if (!hasStrides(argument) || !bytes || !argument.rank) {
    layout.axes[0] = {layout.end = bytes, 1};
    return layout;
  }
  const auto *strides = static_cast<const int64_t *>(argument.owner);
  if (!strides)
    return std::nullopt;

  auto size = int64_t(autodiffElementSize(
      AutodiffElementType(argument.elementType & ~AUTODIFF_STRIDED)));
  layout.axes[0] = {layout.end = size, 1};
  for (int axis = argument.rank; axis-- > 0;) {
    int64_t extent = argument.shape[axis], stride, reach, continued;
    if (extent == 1)
      continue;
    int64_t &bound = strides[axis] < 0 ? layout.begin : layout.end;
    if (__builtin_mul_overflow(strides[axis], size, &stride) ||
        __builtin_mul_overflow(stride, extent - 1, &reach) ||
        __builtin_add_overflow(bound, reach, &bound))
      return std::nullopt;
    Axis &inner = layout.axes[layout.rank - 1];
    if (!__builtin_mul_overflow(inner.extent, inner.stride, &continued) &&
        continued == stride)
      inner.extent *= extent;
    else
      layout.axes[layout.rank++] = {extent, stride};
  }
  return layout;
}

/// Copies `count` runs, which are `stride` bytes apart. A run has `Bytes`, or
/// `bytes` if that is 0.
template <size_t Bytes>
static void gather(char *to, const char *from, int64_t count, int64_t stride,
                   size_t bytes) {
  bytes = Bytes ? Bytes : bytes;
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(to + i * bytes, from + i * stride, bytes);
}

void StridedLayout::pack(void *to, const void *from) const {
  constexpr int64_t kTaskBytes = 128 << 10;
  int64_t run = axes[0].extent, numRuns = 1;
  for (const Axis &axis : std::span(axes + 1, rank - 1))
    numRuns *= axis.extent;
  auto *gatherRuns = run == 4 ? gather<4> : run == 8 ? gather<8> : gather<0>;
  int64_t perTask = std::max<int64_t>(kTaskBytes / run, 1);
  launch((numRuns - 1) / perTask + 1, 0, [&](int64_t task, void *) {
    int64_t next = task * perTask, last = std::min(next + perTask, numRuns);
    while (next < last) {
      int64_t offset = 0, rest = next;
      for (const Axis &axis : std::span(axes + 1, rank - 1)) {
        offset += rest % axis.extent * axis.stride;
        rest /= axis.extent;
      }
      int64_t count =
          std::min(axes[1].extent - next % axes[1].extent, last - next);
      gatherRuns(static_cast<char *>(to) + next * run,
                 static_cast<const char *>(from) + offset, count,
                 axes[1].stride, run);
      next += count;
    }
  });
}

void autodiff::runtime::copyBytes(void *to, const void *from, int64_t bytes) {
  constexpr int64_t kTaskBytes = 128 << 10;
  launch((bytes + kTaskBytes - 1) / kTaskBytes, 0, [=](int64_t task, void *) {
    int64_t start = task * kTaskBytes;
    std::memcpy(static_cast<char *>(to) + start,
                static_cast<const char *>(from) + start,
                std::min(kTaskBytes, bytes - start));
  });
}
