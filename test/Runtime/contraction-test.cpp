//===- contraction-test.cpp - Contractions against naive loops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each random contraction runs on 1, 2 and 5 threads, with operands that touch
// an unreadable page at one end or the other.
//
//===----------------------------------------------------------------------===//

#include "Harness.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <span>
#include <sys/mman.h>
#include <unistd.h>

using Loop = AutodiffContractionLoop;
using Stride = int64_t Loop::*;

static std::mt19937_64 generator(1);

static int64_t between(int64_t least, int64_t most) {
  return least + int64_t(generator() % (most - least + 1));
}

static bool oneIn(int64_t n) { return between(1, n) == 1; }

namespace {
/// A `bf16`, made by truncating.
struct BFloat {
  explicit BFloat(double x) : bits(std::bit_cast<uint32_t>(float(x)) >> 16) {}
  operator double() const { return std::bit_cast<float>(uint32_t(bits) << 16); }
  uint16_t bits;
};

/// The elements that the loops reach in one operand, between guard pages.
template <typename T>
class Operand {
public:
  Operand(const std::vector<Loop> &loops, Stride stride) {
    int64_t before = 0, after = 0;
    for (const Loop &loop : loops)
      (loop.*stride < 0 ? before : after) +=
          std::abs(loop.*stride) * std::max<int64_t>(loop.extent - 1, 0);
    size_t page = sysconf(_SC_PAGESIZE), count = before + after + 1;
    size_t usable = (count * sizeof(T) + page - 1) / page * page;
    mapping = {static_cast<char *>(mmap(nullptr, usable + 2 * page, PROT_NONE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
               usable + 2 * page};
    EXPECT(mprotect(&mapping[page], usable, PROT_READ | PROT_WRITE) == 0);
    size_t start = page + (oneIn(4) ? 0 : usable - count * sizeof(T));
    elements = {reinterpret_cast<T *>(&mapping[start]), count};
    origin = &elements[before];
    for (T &element : elements)
      element = T(double(int32_t(generator())) / (1U << 31));
  }
  Operand(const Operand &) = delete;
  Operand &operator=(const Operand &) = delete;
  ~Operand() { munmap(mapping.data(), mapping.size()); }

  std::span<T> elements;
  T *origin;

private:
  std::span<char> mapping;
};

/// A reference sum, and the sum of its terms' magnitudes.
struct Sum {
  double value = 0, magnitude = 0;
};
} // namespace

template <typename T>
static void contractNaively(std::span<const Loop> loops, const T *a, const T *b,
                            Sum *c) {
  const Loop &loop = loops.front();
  for (int64_t i = 0; i < loop.extent; ++i) {
    if (loops.size() > 1) {
      contractNaively(loops.subspan(1), a, b, c);
    } else {
      c->value += double(*a) * *b;
      c->magnitude += std::abs(double(*a) * *b);
    }
    a += loop.strideA;
    b += loop.strideB;
    c += loop.strideC;
  }
}

template <typename T, typename Factor = T>
static void check(const std::vector<Loop> &loops, bool prefersFresh = false) {
  static Context contexts[] = {Context(1), Context(2), Context(5)};
  constexpr AutodiffElementType kType = sizeof(Factor) == 2   ? AutodiffBF16
                                        : sizeof(Factor) == 4 ? AutodiffF32
                                                              : AutodiffF64;
  Operand<Factor> a(loops, &Loop::strideA), b(loops, &Loop::strideB);
  Operand<T> c(loops, &Loop::strideC);
  if (oneIn(5)) {
    std::span<Factor> elements = oneIn(2) ? a.elements : b.elements;
    elements[between(0, int64_t(elements.size()) - 1)] =
        Factor(oneIn(3) ? NAN : INFINITY);
  }
  bool isFresh = c.origin == c.elements.data() && (prefersFresh || oneIn(2));
  if (isFresh)
    std::ranges::fill(c.elements, T(NAN));
  std::vector<T> initial(c.elements.begin(), c.elements.end()), first;

  std::vector<Sum> sums(initial.size());
  for (size_t i = 0; i < sums.size() && !isFresh; ++i)
    sums[i] = {initial[i], std::abs(initial[i])};
  contractNaively(std::span(loops), a.origin, b.origin,
                  &sums[c.origin - c.elements.data()]);

  for (Context &context : contexts) {
    std::ranges::copy(initial, c.elements.begin());
    EXPECT(context.call([&] {
      autodiffRtContract(kType, a.origin, b.origin, c.origin, loops.data(),
                         int64_t(loops.size()),
                         isFresh ? int64_t(initial.size()) : -1);
    }) == AutodiffSuccess);
    if (first.empty())
      first.assign(c.elements.begin(), c.elements.end());
    for (size_t i = 0; i < sums.size(); ++i) {
      T got = c.elements[i];
      auto [value, magnitude] = sums[i];
      bool isClose =
          std::isfinite(value)
              ? std::abs(got - value) <=
                    16 * std::numeric_limits<T>::epsilon() * magnitude
              : got == value;
      if (std::isnan(value) ? std::isnan(got) : isClose && got == first[i])
        continue;
      std::printf("element %zu is %.17g, but %.17g on one thread and %.17g in "
                  "truth, with %zu-byte elements and these loops:\n",
                  i, got, first[i], value, sizeof(Factor));
      for (const Loop &loop : loops)
        std::printf("  {%ld, %ld, %ld, %ld}\n", loop.extent, loop.strideA,
                    loop.strideB, loop.strideC);
      std::exit(1);
    }
  }
}

/// Lays out the loops that have a stride in an operand: in any order, at times
/// with gaps, backwards, or with two sharing an axis as in a convolution.
static void layOut(std::vector<Loop> &loops, Stride stride) {
  std::shuffle(loops.begin(), loops.end(), generator);
  int64_t size = oneIn(10) ? 2 : 1, axis = 0;
  for (Loop &loop : loops) {
    if (!(loop.*stride))
      continue;
    axis = axis && oneIn(7) ? axis * between(1, 2) : size;
    size += axis * (std::max<int64_t>(loop.extent, 1) - 1);
    size += oneIn(6) ? between(1, 5) : 0;
    loop.*stride = oneIn(15) ? -axis : axis;
  }
}

static std::vector<Loop> makeRandomLoops(int64_t mostPoints) {
  // Mostly rows, columns and depth; at times a batch, or a loop of one operand.
  constexpr Loop kKinds[] = {{0, 1, 0, 1}, {0, 0, 1, 1}, {0, 1, 1, 0},
                             {0, 1, 1, 1}, {0, 1, 0, 0}, {0, 0, 0, 1}};
  std::vector<Loop> loops(between(1, 7));
  std::vector<double> shares;
  for (size_t i = 0; i < loops.size(); ++i) {
    loops[i] = kKinds[oneIn(4) ? between(0, 5) : int64_t(i % 3)];
    shares.push_back(double(between(1, 8)));
  }
  double total = std::reduce(shares.begin(), shares.end());
  for (size_t i = 0; i < loops.size(); ++i) {
    auto extent = int64_t(std::pow(mostPoints, shares[i] / total));
    loops[i].extent = oneIn(200) ? 0
                      : extent > 16 && oneIn(3)
                          ? extent / 16 * 16
                          : between(extent / 2 + 1, extent);
  }
  for (Stride stride : {&Loop::strideA, &Loop::strideB, &Loop::strideC})
    layOut(loops, stride);
  return loops;
}

/// Checks a contraction and both of its gradients.
static void checkWithGradients(std::vector<Loop> loops) {
  check<float>(loops);
  for (Stride stride : {&Loop::strideA, &Loop::strideB}) {
    for (Loop &loop : loops)
      std::swap(loop.*stride, loop.strideC);
    check<float>(loops);
    check<double>(loops);
    check<float, BFloat>(loops);
  }
}

/// Checks a 3x3 convolution from `c` channels to `k`, and its gradients. Each
/// operand has its channels last at times.
static void checkConvolution(int64_t n, int64_t h, int64_t w, int64_t c,
                             int64_t k, int64_t step = 1) {
  int64_t width = step * (w - 1) + 3, area = (step * (h - 1) + 3) * width;
  std::vector<Loop> loops = {{n, c * area, 0, k * h * w},
                             {k, 0, 9 * c, h * w},
                             {h, step * width, 0, w},
                             {w, step, 0, 1},
                             {c, area, 9, 0},
                             {3, width, 3, 0},
                             {3, 1, 1, 0}};
  for (auto [stride, axis] : {std::pair(&Loop::strideA, 4),
                              {&Loop::strideB, 4},
                              {&Loop::strideC, 1}}) {
    if (!oneIn(3))
      continue;
    for (int spatial : {2, 3, 5, 6})
      loops[spatial].*stride *= loops[axis].extent;
    loops[axis].*stride = 1;
  }
  for (int i = 0; i < 6; ++i) {
    if (i < 3 || n * h * w < 1000)
      check<float>(loops, /*prefersFresh=*/true);
    for (Loop &loop : loops)
      std::swap(i % 2 ? loop.strideB : loop.strideA, loop.strideC);
  }
}

/// One running sum of 2^25 ones would stop at 2^24.
static void checkLongSums() {
  Context context(1);
  for (int64_t size : {1, 2, 4}) {
    const int64_t depth = 1 << 13;
    std::vector<float> ones(depth * size, 1), sums(size * size);
    Loop loops[] = {{1 << 12, 0, 0, 0},
                    {depth, size, size, 0},
                    {size, 1, 0, size},
                    {size, 0, 1, 1}};
    context.call([&] {
      autodiffRtContract(AutodiffF32, ones.data(), ones.data(), sums.data(),
                         loops, 4, -1);
    });
    EXPECT(sums.front() == 1 << 25 && sums.back() == 1 << 25);
  }
}

int main(int argc, char **argv) {
  int rounds = argc > 1 ? std::atoi(argv[1]) : 1;
  constexpr std::array kChecks = {check<float>, check<double>,
                                  check<float, BFloat>};
  for (auto [count, points] :
       {std::pair(300, 200), {600, 20'000}, {150, 500'000}, {18, 8'000'000}})
    for (int i = 0; i < count * rounds; ++i)
      kChecks[i % 3](makeRandomLoops(points), /*prefersFresh=*/false);

  // These shapes need several blocks along each group of loops, or have so few
  // rows that B is read in place.
  for (auto [m, k, n] : {std::array<int64_t, 3>{401, 70, 530},
                         {150, 1100, 140},
                         {5, 1300, 640},
                         {20, 9000, 24}})
    checkWithGradients({{m, k, 0, n}, {k, 1, n, 0}, {n, 0, 1, 1}});
  // The batch is innermost in all operands, and then in A alone.
  checkWithGradients(
      {{40, 950, 0, 855}, {45, 0, 950, 19}, {50, 19, 19, 0}, {19, 1, 1, 1}});
  checkWithGradients(
      {{40, 950, 0, 45}, {45, 0, 1, 1}, {50, 19, 45, 0}, {19, 1, 2250, 1800}});
  // A convolution of 3 images from 20 channels of 20x20 to 24 of 18x18.
  checkWithGradients({{3, 8000, 0, 7776},
                      {24, 0, 180, 324},
                      {18, 20, 0, 18},
                      {18, 1, 0, 1},
                      {20, 400, 9, 0},
                      {3, 20, 3, 0},
                      {3, 1, 1, 0}});
  // These suit Winograd's method. The last two take several chunks: of images,
  // and of one image's rows.
  for (auto [n, h, w] : {std::array<int64_t, 3>{12, 4, 4},
                         {3, 9, 11},
                         {1, 20, 17},
                         {2, 7, 24},
                         {50, 8, 8},
                         {1, 61, 60}})
    checkConvolution(n, h, w, 16 * between(2, 4), 16 * between(3, 4));
  // Winograd's method maps this filter in blocks, of which some are partial.
  for (int i = 0; i < 2; ++i)
    checkConvolution(10, 4, 4, 144, 160);
  // The gradients of these images are transposed, or unfolded.
  for (auto [n, side, c] :
       {std::array<int64_t, 3>{3, 12, 40}, {2, 9, 67}, {2, 2, 100}})
    checkConvolution(n, side, side, c, 96, /*step=*/2);
  // The gradient of one large image is cut into bands, and so is a signal's.
  for (int64_t step : {1, 2})
    checkConvolution(1, 150, 130, 7, 20, step);
  checkWithGradients({{24, 0, 63, 20'000},
                      {20'000, 1, 0, 1},
                      {7, 20'024, 9, 0},
                      {9, 3, 1, 0}});
  checkLongSums();
}
