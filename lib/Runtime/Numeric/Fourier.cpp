//===- Fourier.cpp - The fast Fourier transform ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A line is one 1-D transform. Each vector lane transforms a different line, by
// Stockham's self-sorting algorithm. A length with a large prime factor becomes
// a convolution, by Bluestein's algorithm. The inverse is the forward transform
// between two conjugations.
//
//===----------------------------------------------------------------------===//

#include "../Caches.h"
#include "../Vector.h"
#include "Lanes.h"
#include "Numeric.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <optional>

using namespace autodiff::runtime;

namespace {

constexpr int kLargestRadix = 31;
/// Longer lines are transformed one at a time, because a vector of them would
/// not fit in the cache.
constexpr int64_t kLongestInLanes = 1 << 14;

/// exp(-2 pi i k / n).
template <typename T>
Complex<T> getRoot(int64_t k, int64_t n) {
  // Whole quarter turns are exact.
  int64_t quarters = (8 * k + n) / (2 * n);
  double angle =
      -std::numbers::pi / 2 * double(4 * k - quarters * n) / double(n);
  Complex<T> root{T(std::cos(angle)), T(std::sin(angle))};
  while (quarters--)
    root = -timesI(root);
  return root;
}

/// Fills in the first `count` of those roots. Most are exact reflections of
/// earlier ones.
template <typename T>
void computeRoots(Complex<T> *roots, int64_t count, int64_t n) {
  for (int64_t k = 0; k < count; ++k)
    roots[k] = 2 * k > n                 ? conj(roots[n - k])
               : n % 2 == 0 && 4 * k > n ? -conj(roots[n / 2 - k])
               : n % 4 == 0 && 8 * k > n ? -timesI(conj(roots[n / 4 - k]))
                                         : getRoot<T>(k, n);
}

/// The recent tables. A transform of one line takes less time than its table.
template <typename T>
struct TableCache : Cache {
  static constexpr int64_t kMostElements = 1 << 18;
  struct Table {
    int64_t count, n;
    size_t start;
  };
  Vector<Table> tables;
  Vector<Complex<T>> elements;
};

/// Fills in the table of `count` elements for transforms of `n` points, by
/// `compute` unless it is cached.
template <typename T, typename Compute>
void fillTable(Complex<T> *elements, int64_t count, int64_t n,
               Compute compute) {
  if (count > TableCache<T>::kMostElements || Frame::current().isInTask)
    return compute();
  withCache<TableCache<T>>([&](TableCache<T> &cache) {
    for (auto &table : cache.tables)
      if (table.count == count && table.n == n)
        return void(std::copy_n(&cache.elements[table.start], count, elements));
    compute();
    if (int64_t(cache.elements.size()) + count > cache.kMostElements) {
      cache.tables.truncate(0);
      cache.elements.truncate(0);
    }
    if (size_t start = cache.elements.size();
        cache.elements.append(std::span(elements, count)))
      cache.tables.push({count, n, start});
  });
}

template <typename T>
void fillRoots(Complex<T> *roots, int64_t count, int64_t n) {
  fillTable(roots, count, n, [=] { computeRoots(roots, count, n); });
}

int getRadix(int64_t n) {
  int radix = n % 4 ? 2 : 4;
  while (radix <= kLargestRadix && n % radix)
    ++radix;
  return radix;
}

/// Runs one Stockham pass, which splits each of `stride` interleaved transforms
/// of `radix * m` points into `radix` transforms of `m` points. `Known` is the
/// radix if that is a compile-time constant, and otherwise 0.
template <int Known, typename E, typename T>
void runPass(const E *__restrict x, E *__restrict y, int64_t m, int64_t stride,
             int radix, const Complex<T> *roots) {
  radix = Known ? Known : radix;
  for (int64_t p = 0; p < m; ++p) {
    for (int64_t q = 0; q < stride; ++q) {
      auto in = [&](int j) { return x[q + stride * (p + j * m)]; };
      auto put = [&](int k, E sum) {
        y[q + stride * (radix * p + k)] =
            k && p ? sum * roots[p * k * stride] : sum;
      };
      if constexpr (Known == 2) {
        put(0, in(0) + in(1));
        put(1, in(0) - in(1));
      } else if constexpr (Known == 4) {
        E even = in(0) + in(2), evenDifference = in(0) - in(2),
          odd = in(1) + in(3), turned = timesI(in(1) - in(3));
        put(0, even + odd);
        put(1, evenDifference - turned);
        put(2, even - odd);
        put(3, evenDifference + turned);
      } else {
        // Mirrored inputs and outputs share their cosines and sines.
        for (int k = 0; 2 * k < radix; ++k) {
          E cosines = in(0), sines = {};
          for (int j = 1; 2 * j < radix; ++j) {
            Complex<T> root = roots[j * k % radix * m * stride];
            cosines = cosines + (in(j) + in(radix - j)) * root.re;
            sines = sines + (in(j)-in(radix - j)) * root.im;
          }
          put(k, k ? cosines + timesI(sines) : cosines);
          if (k)
            put(radix - k, cosines - timesI(sines));
        }
      }
    }
  }
}

/// The tables for transforms of `n` points.
template <typename T>
class Plan {
public:
  explicit Plan(int64_t n)
      : n(n), size(getSize(n)), tables(size == n ? n : 4 * size) {
    if (!tables)
      return;
    fillRoots<T>(tables, size, size);
    if (size == n)
      return;
    Complex<T> *chirp = tables + size, *taps = chirp + n;
    // No table of roots is longer than its `n`, as this one is.
    fillTable(chirp, n + size, n, [&] {
      std::fill_n(taps, size, Complex<T>());
      for (int64_t k = 0, square = 0; k < n;
           square = (square + 2 * k++ + 1) % (2 * n)) {
        chirp[k] = getRoot<T>(square, 2 * n);
        taps[k] = taps[(size - k) % size] = conj(chirp[k]) / T(size);
      }
      if (Complex<T> *spectrum = runPasses(taps, taps + size); spectrum != taps)
        std::copy_n(spectrum, size, taps);
    });
    filter = taps;
  }

  bool isReady() const { return tables; }
  /// `run` takes memory for two consecutive buffers of this many elements.
  int64_t getBufferLength() const { return size + 1; }

  /// Transforms the first buffer of `memory`, and returns the buffer that holds
  /// the result.
  template <typename E>
  E *run(E *memory) const {
    if (size == n)
      return runPasses(memory, getOtherBuffer(memory, memory));
    const Complex<T> *chirp = tables + size;
    for (int64_t k = 0; k < size; ++k)
      memory[k] = k < n ? memory[k] * chirp[k] : E();
    E *x = runPasses(memory, getOtherBuffer(memory, memory));
    for (int64_t k = 0; k < size; ++k)
      x[k] = conj(x[k] * filter[k]);
    x = runPasses(x, getOtherBuffer(memory, x));
    for (int64_t k = 0; k < n; ++k)
      x[k] = conj(x[k]) * chirp[k];
    return x;
  }

  template <typename E>
  E *getOtherBuffer(E *memory, E *half) const {
    return half == memory ? memory + getBufferLength() : memory;
  }

private:
  static int64_t getSize(int64_t n) {
    for (int64_t rest = n; rest > 1; rest /= getRadix(rest))
      if (getRadix(rest) > kLargestRadix)
        return int64_t(std::bit_ceil(uint64_t(2 * n - 1)));
    return n;
  }

  template <typename E>
  E *runPasses(E *x, E *y) const {
    for (int64_t m = size, stride = 1; m > 1; std::swap(x, y)) {
      int radix = getRadix(m);
      auto *pass = radix == 4   ? runPass<4, E, T>
                   : radix == 2 ? runPass<2, E, T>
                   : radix == 3 ? runPass<3, E, T>
                   : radix == 5 ? runPass<5, E, T>
                                : runPass<0, E, T>;
      pass(x, y, m /= radix, stride, radix, tables);
      stride *= radix;
    }
    return x;
  }

  int64_t n, size;
  Temporary<Complex<T>> tables;
  const Complex<T> *filter = nullptr;
};

/// Calls `body(memory, outer, first, lanes)` on all `numOuter * count` lines.
template <typename T, typename Body>
void forEachLine(const Plan<T> &plan, int64_t numOuter, int64_t count,
                 Body body) {
  auto share = [&]<typename E>(E *) {
    constexpr int64_t kLanes = kCount<E, Complex<T>>, kTaskPoints = 1024;
    int64_t perOuter = (count + kLanes - 1) / kLanes,
            total = numOuter * perOuter,
            perTask = kTaskPoints / plan.getBufferLength() + 1;
    launch((total + perTask - 1) / perTask,
           2 * plan.getBufferLength() * sizeof(E),
           [&](int64_t task, void *memory) {
             for (int64_t group = task * perTask;
                  group < std::min(total, (task + 1) * perTask); ++group) {
               int64_t first = group % perOuter * kLanes;
               body(static_cast<E *>(memory), group / perOuter, first,
                    int(std::min(kLanes, count - first)));
             }
           });
  };
  if (plan.isReady() && count > 2 &&
      plan.getBufferLength() <= kLongestInLanes + 1)
    share(static_cast<Wide<Complex<T>> *>(nullptr));
  else if (plan.isReady())
    share(static_cast<Complex<T> *>(nullptr));
}

/// `loadRows` and `storeRows` move `lanes` consecutive rows of `length`
/// scalars, one row for each lane.
template <typename S, typename E>
void loadRows(E *to, const S *from, int64_t length, int lanes) {
  if constexpr (kHasLanes<E>)
    loadLanes<S>(reinterpret_cast<Wide<S> *>(to), length, lanes,
                 [&](int lane) { return from + lane * length; });
  else
    __builtin_memcpy(to, from, length * sizeof(S));
}

template <typename S, typename E>
void storeRows(S *to, const E *from, int64_t length, int lanes) {
  if constexpr (kHasLanes<E>)
    storeLanes(to, length, lanes, reinterpret_cast<const Wide<S> *>(from));
  else
    __builtin_memcpy(to, from, length * sizeof(S));
}

/// `loadColumns` and `storeColumns` move one point from each of `lanes`
/// adjacent columns. They agree on the order of the lanes, which is the one
/// that takes the fewest shuffles.
template <typename E, typename T>
E loadColumns(const Complex<T> *from, int lanes) {
  if constexpr (kHasLanes<E>) {
    using V = Vectors<T>;
    const auto *bytes = reinterpret_cast<const char *>(from);
    auto low = V::load(bytes, std::min(2 * lanes, V::kLanes)),
         high =
             V::load(bytes + kVectorBytes, std::max(2 * lanes - V::kLanes, 0));
    return {V::template pickHalves<1, false>(low, high),
            V::template pickHalves<1, true>(low, high)};
  } else {
    return *from;
  }
}

template <typename E, typename T>
void storeColumns(Complex<T> *to, E z, int lanes) {
  if constexpr (kHasLanes<E>) {
    using V = Vectors<T>;
    auto *bytes = reinterpret_cast<char *>(to);
    V::store(bytes, V::template pickHalves<1, false>(z.re, z.im),
             std::min(2 * lanes, V::kLanes));
    V::store(bytes + kVectorBytes, V::template pickHalves<1, true>(z.re, z.im),
             std::max(2 * lanes - V::kLanes, 0));
  } else {
    *to = z;
  }
}

/// Transforms the middle axis of `numOuter x n x inner`. `x` may be `out`.
/// `scale` must be 1 unless `inner` is.
template <typename T>
void transformAxis(const Plan<T> &plan, const Complex<T> *x, int64_t numOuter,
                   int64_t n, int64_t inner, bool inverse, T scale,
                   Complex<T> *out) {
  auto conjugateIfInverse = [=](auto z) { return inverse ? conj(z) : z; };
  if (inner == 1)
    return forEachLine(
        plan, 1, numOuter,
        [&]<typename E>(E *memory, int64_t, int64_t first, int lanes) {
          loadRows(memory, x + first * n, n, lanes);
          std::transform(memory, memory + n, memory, conjugateIfInverse);
          E *result = plan.run(memory);
          std::transform(result, result + n, result,
                         [&](E z) { return conjugateIfInverse(z) * scale; });
          storeRows(out + first * n, result, n, lanes);
        });
  forEachLine(
      plan, numOuter, inner,
      [&]<typename E>(E *memory, int64_t outer, int64_t first, int lanes) {
        int64_t start = outer * n * inner + first;
        auto run = [&](int count) __attribute__((always_inline)) {
          const Complex<T> *from = x + start;
          for (int64_t k = 0, end = n, step = inner; k < end;
               ++k, from += step) {
            // The next group of columns is too scattered for the hardware
            // prefetcher.
            prefetch(from + count, sizeof(E));
            memory[k] = conjugateIfInverse(loadColumns<E>(from, count));
          }
          E *result = plan.run(memory);
          Complex<T> *to = out + start;
          for (int64_t k = 0, end = n, step = inner; k < end; ++k, to += step)
            storeColumns(to, conjugateIfInverse(result[k]), count);
        };
        // A constant count needs no masks.
        constexpr int kLanes = kCount<E, Complex<T>>;
        lanes == kLanes ? run(kLanes) : run(lanes);
      });
}

/// Transforms rows of `n` reals to half their spectra, or back. If `n` is even,
/// a row is transformed as `n / 2` complex numbers, and `untangle` converts
/// between that spectrum and the real one, with the first `roots` of `n`.
template <typename T>
void transformRealRows(const Plan<T> &plan, const Complex<T> *roots,
                       const void *x, int64_t count, int64_t n, bool inverse,
                       T scale, void *out) {
  int64_t half = n / 2;
  auto untangle = [&](auto z, auto mirror, int64_t k) {
    return z + conj(mirror) - timesI(z - conj(mirror)) * roots[k];
  };

  if (!inverse)
    return forEachLine(
        plan, 1, count,
        [&]<typename E>(E *memory, int64_t, int64_t first, int lanes) {
          auto *reals = reinterpret_cast<Real<E> *>(
              n % 2 ? plan.getOtherBuffer(memory, memory) : memory);
          loadRows(reals, static_cast<const T *>(x) + first * n, n, lanes);
          if (n % 2)
            std::transform(reals, reals + n, memory, makeElement<E>);
          E *z = plan.run(memory), *spectrum = plan.getOtherBuffer(memory, z);
          z[half] = n % 2 ? z[half] : z[0];
          for (int64_t k = 0; k <= half; ++k)
            spectrum[k] = n % 2 ? z[k] * scale
                                : untangle(z[k], z[half - k], k) * (scale / 2);
          storeRows(static_cast<Complex<T> *>(out) + first * (half + 1),
                    spectrum, half + 1, lanes);
        });
  forEachLine(
      plan, 1, count,
      [&]<typename E>(E *memory, int64_t, int64_t first, int lanes) {
        E *spectrum = plan.getOtherBuffer(memory, memory);
        loadRows(spectrum,
                 static_cast<const Complex<T> *>(x) + first * (half + 1),
                 half + 1, lanes);
        spectrum[0].im = spectrum[n % 2 ? 0 : half].im = Real<E>();
        for (int64_t k = 0; k < (n % 2 ? n : half); ++k)
          memory[k] =
              n % 2 ? (k <= half ? conj(spectrum[k]) : spectrum[n - k])
                    : untangle(conj(spectrum[k]), conj(spectrum[half - k]), k);
        E *z = plan.run(memory);
        auto *reals =
            reinterpret_cast<Real<E> *>(plan.getOtherBuffer(memory, z));
        for (int64_t k = 0; k < n; ++k)
          reals[k] = (n % 2   ? z[k].re
                      : k % 2 ? -z[k / 2].im
                              : z[k / 2].re) *
                     scale;
        storeRows(static_cast<T *>(out) + first * n, reals, n, lanes);
      });
}

/// The transform of signals of `n0 x n1 x n2` points.
template <typename T>
class Transform {
public:
  Transform(int64_t n0, int64_t n1, int64_t n2, bool isReal, bool inverse,
            T scale)
      : n0(n0), n1(n1), n2(n2), width(isReal ? n2 / 2 + 1 : n2), isReal(isReal),
        inverse(inverse), scale(scale),
        rows(isReal && n2 % 2 == 0 ? n2 / 2 : n2), roots(isReal ? width : 0) {
    if (n0 > 1)
      plans[0].emplace(n0);
    if (n1 > 1)
      plans[1].emplace(n1);
    if (roots && isReal && n2 % 2 == 0)
      fillRoots<T>(roots, width, n2);
  }

  /// Takes a few signals at a time through all axes, if they then stay in a
  /// core's cache and all threads still have work.
  void run(const void *x, int64_t count, void *out) const {
    constexpr int64_t kCachedBytes = 512 << 10, kLeastTaskBytes = 64 << 10,
                      kLeastRows = 16;
    auto spectrumBytes = int64_t(n0 * n1 * width * sizeof(Complex<T>)),
         signalBytes =
             isReal ? int64_t(n0 * n1 * n2 * sizeof(T)) : spectrumBytes;
    int64_t perTask = kLeastTaskBytes / spectrumBytes + 1,
            numTasks = (count + perTask - 1) / perTask;
    if (n0 * n1 < kLeastRows || spectrumBytes > kCachedBytes ||
        numTasks < int64_t(4) * Frame::current().getNumThreads())
      return runAxes(x, count, out);
    launch(numTasks, 0, [&](int64_t task, void *) {
      int64_t first = task * perTask;
      runAxes(static_cast<const char *>(x) +
                  first * (inverse ? spectrumBytes : signalBytes),
              std::min(perTask, count - first),
              static_cast<char *>(out) +
                  first * (inverse ? signalBytes : spectrumBytes));
    });
  }

private:
  void runAxes(const void *x, int64_t count, void *out) const {
    int64_t numRows = count * n0 * n1;
    bool endsWithRows = isReal && inverse;
    Temporary<Complex<T>> copy(endsWithRows && n0 * n1 > 1 ? numRows * width
                                                           : 0);
    if (!copy || !roots)
      return;
    Complex<T> *work = endsWithRows ? copy : static_cast<Complex<T> *>(out);
    auto advance = [&] {
      return static_cast<const Complex<T> *>(std::exchange(x, work));
    };
    if (!isReal)
      transformAxis(rows, advance(), numRows, n2, 1, inverse, scale, work);
    else if (!inverse)
      transformRealRows<T>(rows, roots, advance(), numRows, n2, inverse, scale,
                           work);
    if (plans[1])
      transformAxis(*plans[1], advance(), count * n0, n1, width, inverse, T(1),
                    work);
    if (plans[0])
      transformAxis(*plans[0], advance(), count, n0, n1 * width, inverse, T(1),
                    work);
    if (endsWithRows)
      transformRealRows<T>(rows, roots, x, numRows, n2, inverse, scale, out);
  }

  int64_t n0, n1, n2, width;
  bool isReal, inverse;
  T scale;
  /// The plans for the last axis, and for the first two.
  Plan<T> rows;
  std::optional<Plan<T>> plans[2];
  Temporary<Complex<T>> roots;
};

void fourier(int64_t type, const void *x, int64_t count, int64_t n0, int64_t n1,
             int64_t n2, int64_t isReal, int64_t inverse, int64_t halfPowers,
             void *out) {
  if (!count || !n0 || !n1 || !n2)
    return;
  double points = double(n0 * n1 * n2),
         scale = halfPowers == 0
                     ? 1
                     : 1 / (halfPowers == 1 ? std::sqrt(points) : points);
  if (type == AutodiffF32)
    Transform(n0, n1, n2, isReal, inverse, float(scale)).run(x, count, out);
  else
    Transform(n0, n1, n2, isReal, inverse, scale).run(x, count, out);
}

} // namespace

const decltype(&autodiffRtFourier)
    autodiff::runtime::AUTODIFF_FOR_THIS_ISA(Fourier) = fourier;
