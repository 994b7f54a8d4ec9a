//===- BFloat.cpp - Rounding to bf16 --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Support.h"

#include <bit>
#include <cmath>

float autodiffRtFloatToBFloat(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  constexpr uint32_t quiet = 1U << 22;
  bits = std::isnan(value) ? bits | quiet : bits + 0x7FFF + (bits >> 16 & 1);
  return std::bit_cast<float>(bits >> 16);
}

template <typename Wide>
static float roundToBFloat(Wide value) {
  // Round to odd first, which avoids a double-rounding error.
  auto narrow = static_cast<float>(value);
  auto bits = std::bit_cast<uint32_t>(narrow);
  if (narrow != value)
    bits = (bits - (value < 0 ? narrow < value : narrow > value)) | 1;
  return autodiffRtFloatToBFloat(std::bit_cast<float>(bits));
}

float autodiffRtDoubleToBFloat(double value) { return roundToBFloat(value); }

#ifdef __x86_64__
float autodiffRtExtendedToBFloat(long double value) {
  return roundToBFloat(value);
}

float autodiffRtQuadToBFloat(__float128 value) { return roundToBFloat(value); }
#endif
