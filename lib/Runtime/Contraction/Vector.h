//===- Vector.h - Vectors of the instruction set being compiled -*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Everything here has internal linkage, so that the linker cannot pick the code
// of one instruction set for another.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_VECTOR_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_VECTOR_H

#include <cstdint>
#include <utility>

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kNumRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kNumRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kNumRegisters = 32;
#else
constexpr int kVectorBytes = 16, kNumRegisters = 16;
#endif

template <typename T>
struct Vectors {
  static constexpr int kLanes = kVectorBytes / sizeof(T);
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;

  static T loadScalar(const char *address) {
    return *reinterpret_cast<const T *>(address);
  }

  static Vector broadcast(const char *address) {
    return loadScalar(address) - Vector{};
  }

  static Vector load(const char *address) {
    Vector value;
    __builtin_memcpy(&value, address, sizeof value);
    return value;
  }

  static void store(char *address, Vector value) {
    __builtin_memcpy(address, &value, sizeof value);
  }

  /// A mask that selects the first `lanes` lanes.
  static auto getMask(int lanes) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return Vector{Lane...} < T(lanes) - Vector{};
    }(std::make_integer_sequence<int, kLanes>());
  }

  /// Reads only the first `lanes` lanes from memory. The others are zero.
  static Vector load(const char *address, int lanes) {
    const auto *elements = reinterpret_cast<const T *>(address);
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
      return _mm512_maskz_loadu_ps((1U << lanes) - 1, elements);
    else
      return _mm512_maskz_loadu_pd((1U << lanes) - 1, elements);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4)
      return _mm256_maskload_ps(elements, __m256i(getMask(lanes)));
    else
      return _mm256_maskload_pd(elements, __m256i(getMask(lanes)));
#else
    Vector value = {};
    for (int lane = 0; lane < kLanes; ++lane)
      if (lane < lanes)
        value[lane] = elements[lane];
    return value;
#endif
  }

  static void store(char *address, Vector value, int lanes) {
    auto *elements = reinterpret_cast<T *>(address);
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
      _mm512_mask_storeu_ps(elements, (1U << lanes) - 1, value);
    else
      _mm512_mask_storeu_pd(elements, (1U << lanes) - 1, value);
#elif defined(__AVX2__)
    // AMD's processors take tens of cycles for a masked store.
    size_t bytes = lanes * sizeof(T);
    if (bytes == kVectorBytes)
      return store(address, value);
    __m128 rest = _mm256_castps256_ps128(__m256(value));
    if (bytes & 16) {
      _mm_storeu_ps(reinterpret_cast<float *>(elements), rest);
      rest = _mm256_extractf128_ps(__m256(value), 1);
    }
    if (bytes & 8) {
      __builtin_memcpy(address + (bytes & 16), &rest, 8);
      rest = _mm_movehl_ps(rest, rest);
    }
    if (bytes & 4)
      __builtin_memcpy(address + (bytes & 24), &rest, 4);
#else
    for (int lane = 0; lane < kLanes; ++lane)
      if (lane < lanes)
        elements[lane] = value[lane];
#endif
  }

  /// Computes `a * b + c`. All kernels use this, so that an instruction set
  /// fuses the operation either everywhere or nowhere.
  static Vector multiplyAdd(Vector a, Vector b, Vector c) {
#if defined(__AVX512F__)
    if constexpr (sizeof(T) == 4)
      return _mm512_fmadd_ps(a, b, c);
    else
      return _mm512_fmadd_pd(a, b, c);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4)
      return _mm256_fmadd_ps(a, b, c);
    else
      return _mm256_fmadd_pd(a, b, c);
#elif defined(__aarch64__)
    if constexpr (sizeof(T) == 4)
      return vfmaq_f32(c, a, b);
    else
      return vfmaq_f64(c, a, b);
#else
    return a * b + c;
#endif
  }

  /// For each group of `2 * Distance` lanes, takes the first (or second) half
  /// of the group in `x`, followed by the same half in `y`.
  template <int Distance, bool IsSecond>
  static Vector pickHalves(Vector x, Vector y) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) {
      return __builtin_shufflevector(
          x, y,
          (Lane & Distance ? kLanes + Lane - Distance : Lane) +
              (IsSecond ? Distance : 0)...);
    }(std::make_integer_sequence<int, kLanes>());
  }

  template <int Distance = kLanes / 2>
  [[gnu::always_inline]] static void transpose(Vector (&rows)[kLanes]) {
#pragma GCC unroll 16
    for (int i = 0; i < kLanes; ++i) {
      if (i & Distance)
        continue;
      Vector x = rows[i], y = rows[i | Distance];
      rows[i] = pickHalves<Distance, false>(x, y);
      rows[i | Distance] = pickHalves<Distance, true>(x, y);
    }
    if constexpr (Distance > 1)
      transpose<Distance / 2>(rows);
  }

  /// Returns the sum of the lanes of `x` in lane 0, and that of `y` in lane
  /// `kLanes / 2`.
  template <int Distance = kLanes / 2>
  static Vector sumLanes(Vector x, Vector y) {
    Vector sums =
        pickHalves<Distance, false>(x, y) + pickHalves<Distance, true>(x, y);
    if constexpr (Distance == 1)
      return sums;
    else
      return sumLanes<Distance / 2>(sums, sums);
  }
};

#ifdef __AVX512F__
/// Vectors whose factors hold two `bf16` in each lane.
struct PairVectors : Vectors<float> {
  static Vector multiplyAdd(Vector a, Vector b, Vector c) {
    // The intrinsic would need AVX512_BF16 for the whole file.
    asm("vdpbf16ps %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
  }
};
#endif

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_VECTOR_H
