//===- Compatibility.cpp - What glibc 2.34 lacks --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <sys/random.h>
#include <tuple>

/// LLVM names temporary files with this, and tries again if a name is taken.
/// Without this definition the bundle would need glibc 2.36.
extern "C" uint32_t arc4random() noexcept {
  uint32_t bits = 0;
  std::ignore = getrandom(&bits, sizeof bits, 0);
  return bits;
}
