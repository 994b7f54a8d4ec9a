//===- BFloatProducts.cpp - Contractions of bf16 operands -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A dot-product instruction multiplies two pairs of bf16 and adds both products
// to an f32. A pair takes four bytes, so a contraction of pairs is laid out as
// one in f32, and differs only in its kernels. The members of a pair are
// neighbours along one loop of the depth. An operand in which they are not
// adjacent is copied first.
//
//===----------------------------------------------------------------------===//

#include "../Call.h"
#include "Contract.h"
#include "Loops.h"

#include <tuple>

using namespace autodiff::runtime;

static constexpr int64_t kHalfBytes = 2, kWordBytes = 4;

/// Makes a word of each of `count` elements, which are `stride` apart. It is a
/// pair with the element `partner` further on, or an `f32` if `partner` is 0.
static void makeWords(const uint16_t *source, int64_t stride, int64_t partner,
                      int64_t count, uint32_t *words) {
  auto copy = [&](int64_t step) {
    for (int64_t i = 0; i < count; ++i, source += step)
      words[i] = uint32_t(source[partner]) << 16 | (partner ? *source : 0);
  };
  stride == 1 ? copy(1) : copy(stride);
}

namespace {
/// An operand as words of four bytes.
class Words {
public:
  /// Pairs each element that `loops` reach with the one `partner` bytes further
  /// on, or widens it if `partner` is zero. Updates the operand's strides.
  Words(const char *source, Loops &loops, Operand operand, int64_t partner);
  Words(const Words &) = delete;
  Words &operator=(const Words &) = delete;
  ~Words() {
    if (copy)
      Frame::current().free(copy);
  }

  /// This is null if memory has run out.
  const char *data = nullptr;

private:
  void fill(const char *source, Loops axes, int64_t partner);

  void *copy = nullptr;
};
} // namespace

Words::Words(const char *source, Loops &loops, Operand operand,
             int64_t partner) {
  auto bits = reinterpret_cast<intptr_t>(source);
  for (const Loop &loop : loops)
    bits |= loop.*operand;
  if (partner == kHalfBytes && bits % kWordBytes == 0) {
    data = source;
    return;
  }

  // Each axis of the copy has its stride in the source as `a`, and its own as
  // `c`. Loops that overlap, as those of a convolution do, share an axis.
  Loops axes;
  int64_t origin = 0;
  loops.sortBy(operand);
  for (Loop &loop : loops) {
    int64_t stride = std::abs(loop.*operand);
    if (!stride)
      break;
    if (axes.empty() || stride % axes.end()[-1].a ||
        stride > axes.end()[-1].a * axes.end()[-1].extent)
      axes.append({1, stride, 0, kWordBytes * axes.getNumPoints()});
    Loop &axis = axes.end()[-1];
    int64_t step = loop.*operand / axis.a, span = step * (loop.extent - 1);
    axis.extent += std::abs(span);
    source += std::min<int64_t>(span, 0) * axis.a;
    origin -= std::min<int64_t>(span, 0) * axis.c;
    loop.*operand = step * axis.c;
  }
  copy = Frame::current().allocate(kWordBytes * axes.getNumPoints(), nullptr);
  if (!copy)
    return;
  data = static_cast<const char *>(copy) + origin;
  fill(source, axes, partner);
}

void Words::fill(const char *source, Loops axes, int64_t partner) {
  constexpr int64_t kTaskWords = 32 << 10;
  int64_t total = axes.getNumPoints();
  Loop row = axes.takeInnermost();
  launch(divideCeil(total, kTaskWords), 0, [&](int64_t task, void *) {
    int64_t end = std::min(total, (task + 1) * kTaskWords);
    for (int64_t word = task * kTaskWords; word < end;) {
      int64_t column = word % row.extent;
      int64_t count = std::min(row.extent - column, end - word);
      const char *first =
          source + axes.getOffset(&Loop::a, word / row.extent) + column * row.a;
      makeWords(reinterpret_cast<const uint16_t *>(first), row.a / kHalfBytes,
                partner / kHalfBytes, count,
                static_cast<uint32_t *>(copy) + word);
      word += count;
    }
  });
}

/// `pair` has the distances between the members of a pair, or zeros for `f32`.
static void contractWords(const Kernels &kernels, const char *a, const char *b,
                          char *c, Loops loops, Loop pair, int64_t freshCount,
                          Epilogue *epilogue) {
  Words wordsA(a, loops, &Loop::a, pair.a), wordsB(b, loops, &Loop::b, pair.b);
  Loops nest;
  for (const Loop &loop : loops)
    if (loop.extent > 1)
      nest.append(loop);
  if (wordsA.data && wordsB.data)
    contract(kernels, wordsA.data, wordsB.data, c, nest, freshCount, epilogue);
}

/// The loop of the depth that is best for making pairs, or null.
static Loop *choosePairedLoop(Loops &loops) {
  auto rank = [](const Loop &loop) {
    return std::tuple(loop.extent % 2 == 0 || loop.extent > 16,
                      (loop.a == kHalfBytes) + (loop.b == kHalfBytes),
                      loop.extent);
  };
  Loop *best = nullptr;
  for (Loop &loop : loops)
    if (loop.a && loop.b && !loop.c && (!best || rank(loop) > rank(*best)))
      best = &loop;
  return best;
}

void autodiff::runtime::contractBFloats(const InstructionSet &instructionSet,
                                        const char *a, const char *b, char *c,
                                        Loops loops, int64_t freshCount,
                                        Epilogue *epilogue) {
  loops.merge();
  if (Loop *depth = instructionSet.pairs ? choosePairedLoop(loops) : nullptr) {
    Loop whole = *depth;
    *depth = {whole.extent / 2, 2 * whole.a, 2 * whole.b, 0};
    bool isEven = whole.extent % 2 == 0;
    contractWords(*instructionSet.pairs, a, b, c, loops, whole, freshCount,
                  isEven ? epilogue : nullptr);
    if (isEven)
      return;
    // The last step has no partner.
    *depth = {1, 0, 0, 0};
    a += (whole.extent - 1) * whole.a;
    b += (whole.extent - 1) * whole.b;
    freshCount = -1;
  }
  contractWords(instructionSet.f32, a, b, c, loops, {}, freshCount, epilogue);
}
