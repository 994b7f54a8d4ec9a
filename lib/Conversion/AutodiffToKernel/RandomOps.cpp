//===- RandomOps.cpp - Counter-based random numbers -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The generator is Philox-4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel
// random numbers: as easy as 1, 2, 3" (2011). The counter holds an element's
// position and a number for the kind of op.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"

#include <numbers>

namespace mlir::autodiff::lowering {

/// The leading `count` bits of an `i64`, as a fraction.
static Scalar toFraction(Scalar bits, Type type, unsigned count) {
  return (bits >> (64 - count)).to(type) * std::ldexp(1.0, -int(count));
}

static Scalar getLow(Scalar bits) { return bits & UINT32_MAX; }

/// The 128 bits for one counter.
static std::pair<Scalar, Scalar> philox(Scalar position, uint32_t stream,
                                        Scalar key) {
  std::array<Scalar, 4> x = {getLow(position), position >> 32,
                             key.constant(stream), key.constant(0)};
  Scalar low = getLow(key), high = key >> 32;
  for (int round = 0; round < 10; ++round) {
    Scalar first = x[0] * 0xD2511F53, second = x[2] * 0xCD9E8D57;
    x = {second >> 32 ^ x[1] ^ low, getLow(second), first >> 32 ^ x[3] ^ high,
         getLow(first)};
    low = getLow(low + 0x9E3779B9);
    high = getLow(high + 0xBB67AE85);
  }
  return {x[0] << 32 ^ x[1], x[2] << 32 ^ x[3]};
}

template <typename Op>
static Value draw(Lowering &b, Op op, uint32_t stream,
                  function_ref<Scalar(Scalar, Scalar)> convert) {
  Extents shape = b.getGivenShape(op.getShape());
  Scalar key = b.read(op.getKey(), {});
  return b.reshape(b.map({product(b, shape)}, b.getResultElementType(),
                         [&](ValueRange position) {
                           return std::apply(
                               convert,
                               philox(Scalar(b, position[0]).to(b.getI64Type()),
                                      stream, key));
                         }),
                   shape);
}

static Value lowerUniform(Lowering &b, RandomUniformOp op) {
  auto type = cast<FloatType>(b.getResultElementType());
  return draw(b, op, /*stream=*/0, [&](Scalar bits, Scalar) {
    return toFraction(bits, getComputeType(type), type.getFPMantissaWidth());
  });
}

/// Uses the Box-Muller transform.
static Value lowerNormal(Lowering &b, RandomNormalOp op) {
  auto type = cast<FloatType>(getComputeType(b.getResultElementType()));
  return draw(b, op, /*stream=*/1, [&](Scalar first, Scalar second) {
    // The tails of the distribution come from small fractions, so this one
    // takes 62 bits to keep those precise.
    Scalar radius = sqrt(log(toFraction(first, type, 62) + 0x1p-63) * -2);
    return radius * cos(toFraction(second, type, type.getFPMantissaWidth()) *
                        (2 * std::numbers::pi));
  });
}

void addRandomOps(LoweringTable &table) {
  table.add(lowerUniform);
  table.add(lowerNormal);
}

} // namespace mlir::autodiff::lowering
