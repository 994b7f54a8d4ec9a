//===- Lanes.h - One algorithm for a problem or for several -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The numeric algorithms are templates over an element type. An element is a
// float, a vector with one float from each of several independent problems, or
// a complex number made of either. Everything here has internal linkage, for
// the reason that Vector.h gives.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_LANES_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_LANES_H

#include "../Contraction/Vector.h"

#include <algorithm>
#include <cstdint>
#include <type_traits>

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

template <typename R>
struct Complex {
  R re, im;

  Complex operator-() const { return {-re, -im}; }
  Complex operator+(Complex z) const { return {re + z.re, im + z.im}; }
  Complex operator-(Complex z) const { return {re - z.re, im - z.im}; }
  template <typename Other>
  Complex operator*(Complex<Other> z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }
  template <typename Other>
  Complex operator*(Other x) const {
    return {re * x, im * x};
  }
  Complex operator/(R x) const { return {re / x, im / x}; }
  Complex &operator+=(Complex z) { return *this = *this + z; }
  Complex &operator-=(Complex z) { return *this = *this - z; }
};

template <typename E>
struct Traits {
  using Real = E;
};
template <typename R>
struct Traits<Complex<R>> {
  using Real = R;
};
template <typename E>
using Real = typename Traits<E>::Real;
/// How many of `Part` make up a `Whole`, which may be the same type.
template <typename Whole, typename Part>
// NOLINTNEXTLINE(bugprone-sizeof-expression)
constexpr int64_t kCount = sizeof(Whole) / sizeof(Part);
template <typename E>
constexpr bool kIsComplex = !std::is_same_v<E, Real<E>>;
template <typename E>
constexpr bool kHasLanes = !std::is_floating_point_v<Real<E>>;

/// The element type that holds one scalar `S` in each vector lane.
template <typename S>
using Wide = std::conditional_t<kIsComplex<S>,
                                Complex<typename Vectors<Real<S>>::Vector>,
                                typename Vectors<Real<S>>::Vector>;
/// The integer type that has as many lanes as `E`.
template <typename E>
using Integer =
    std::conditional_t<kHasLanes<E>, decltype(Real<E>() < Real<E>()), int32_t>;

template <typename E>
E makeElement(Real<E> x) {
  if constexpr (kIsComplex<E>)
    return {x, Real<E>()};
  else
    return x;
}

template <typename E>
Real<E> real(E x) {
  if constexpr (kIsComplex<E>)
    return x.re;
  else
    return x;
}

template <typename E>
E conj(E x) {
  if constexpr (kIsComplex<E>)
    x.im = -x.im;
  return x;
}

template <typename R>
Complex<R> timesI(Complex<R> z) {
  return {-z.im, z.re};
}

/// A cheap estimate of the modulus, correct to within a factor of two.
template <typename E>
Real<E> magnitude(E x) {
  if constexpr (kIsComplex<E>)
    return magnitude(x.re) + magnitude(x.im);
  else
    return x < 0 ? -x : x;
}

/// The square of the modulus.
template <typename E>
Real<E> norm(E x) {
  return real(x * conj(x));
}

template <typename R>
Complex<R> operator/(Complex<R> x, Complex<R> y) {
  R scale = magnitude(y);
  y = y / scale;
  return x * conj(y) / (y.re * y.re + y.im * y.im) / scale;
}

template <typename Mask, typename E>
E pick(Mask mask, E x, E y) {
  if constexpr (kIsComplex<E>)
    return {mask ? x.re : y.re, mask ? x.im : y.im};
  else
    return mask ? x : y;
}

/// Whether `mask`, the result of a comparison, holds in some lane.
template <typename Mask>
bool holdsAnywhere(Mask mask) {
  if constexpr (std::is_integral_v<Mask>) {
    return mask;
  } else {
    auto all = mask[0];
    for (unsigned lane = 1; lane < sizeof mask / sizeof mask[0]; ++lane)
      all |= mask[lane];
    return all;
  }
}

template <typename R>
R squareRoot(R x) {
  if constexpr (kHasLanes<R>) {
    for (unsigned lane = 0; lane < sizeof x / sizeof x[0]; ++lane)
      x[lane] = squareRoot(+x[lane]);
    return x;
  } else if constexpr (sizeof(R) == 4) {
    return __builtin_sqrtf(x);
  } else {
    return __builtin_sqrt(x);
  }
}

/// Prefetches `bytes` into the L2 cache. The address need not be valid.
inline void prefetch(const void *start, int64_t bytes) {
  constexpr int64_t kLineBytes = 64;
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes)
    __builtin_prefetch(static_cast<const char *>(start) + offset, 0, 2);
}

/// Transposes rows into lanes: for `i` below `count`, each lane of `to[i]` gets
/// `getRow(lane)[i]`. Only `lanes` rows exist, and the remaining lanes repeat
/// the last of them.
template <typename S, typename GetRow>
void loadLanes(Wide<S> *to, int64_t count, int lanes, GetRow getRow) {
  using V = Vectors<Real<S>>;
  const char *rows[V::kLanes];
  for (int lane = 0; lane < V::kLanes; ++lane)
    rows[lane] =
        reinterpret_cast<const char *>(getRow(std::min(lane, lanes - 1)));
  auto *out = reinterpret_cast<typename V::Vector *>(to);
  count *= kCount<S, Real<S>>;
  auto move = [&](int64_t start, int width) __attribute__((always_inline)) {
    typename V::Vector block[V::kLanes];
    for (int lane = 0; lane < V::kLanes; ++lane) {
      const char *from = rows[lane] + start * sizeof(Real<S>);
      // The rows of the next call usually follow these.
      prefetch(from + V::kLanes * count * sizeof(Real<S>), kVectorBytes);
      block[lane] = V::load(from, width);
    }
    V::transpose(block);
    for (int i = 0; i < V::kLanes; ++i)
      if (i < width)
        out[start + i] = block[i];
  };
  int64_t start = 0;
  for (; start + V::kLanes <= count; start += V::kLanes)
    move(start, V::kLanes);
  if (start < count)
    move(start, int(count - start));
}

/// The inverse of `loadLanes`, for consecutive rows that start at `to`.
template <typename S>
void storeLanes(S *to, int64_t count, int lanes, const Wide<S> *from) {
  using V = Vectors<Real<S>>;
  const auto *in = reinterpret_cast<const typename V::Vector *>(from);
  int64_t numReals = count * kCount<S, Real<S>>;
  auto move = [&](int64_t start, int width) __attribute__((always_inline)) {
    typename V::Vector block[V::kLanes];
    for (int i = 0; i < V::kLanes; ++i)
      block[i] = in[start + std::min(i, width - 1)];
    V::transpose(block);
    for (int lane = 0; lane < V::kLanes; ++lane)
      if (lane < lanes)
        V::store(reinterpret_cast<char *>(to + lane * count) +
                     start * sizeof(Real<S>),
                 block[lane], width);
  };
  int64_t start = 0;
  for (; start + V::kLanes <= numReals; start += V::kLanes)
    move(start, V::kLanes);
  if (start < numReals)
    move(start, int(numReals - start));
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_LANES_H
