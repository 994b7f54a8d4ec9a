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

#include "Functions.h"
#include "Lowering.h"
#include "autodiff/IR/Ops.h"

#include <numbers>

namespace mlir::autodiff::lowering {

namespace {
/// An `i64` that holds random bits.
struct Bits {
  Bits(Lowering &b, uint64_t number)
      : value(b, arith::ConstantIntOp::create(b, int64_t(number), 64)) {}
  Bits(Scalar value) : value(value) {}

  Bits constant(uint64_t number) const { return {value.getBuilder(), number}; }
  Bits operator>>(unsigned count) const {
    return value.apply<arith::ShRUIOp>(constant(count).value);
  }
  Bits operator<<(unsigned count) const {
    return value.apply<arith::ShLIOp>(constant(count).value);
  }
  Bits operator^(Bits other) const {
    return value.apply<arith::XOrIOp>(other.value);
  }
  Bits operator+(uint64_t number) const {
    return value + constant(number).value;
  }
  Bits operator*(uint64_t number) const {
    return value * constant(number).value;
  }
  Bits getLow() const { return value & constant(UINT32_MAX).value; }

  /// The leading `count` bits, as a fraction.
  Scalar toFraction(Type type, unsigned count) const {
    return (*this >> (64 - count)).value.to(type) *
           std::ldexp(1.0, -int(count));
  }

  Scalar value;
};
} // namespace

/// The 128 bits for one counter.
static std::pair<Bits, Bits> philox(Bits position, uint32_t stream, Bits key) {
  std::array<Bits, 4> x = {position.getLow(), position >> 32,
                           key.constant(stream), key.constant(0)};
  Bits low = key.getLow(), high = key >> 32;
  for (int round = 0; round < 10; ++round) {
    Bits first = x[0] * 0xD2511F53, second = x[2] * 0xCD9E8D57;
    x = {second >> 32 ^ x[1] ^ low, second.getLow(), first >> 32 ^ x[3] ^ high,
         first.getLow()};
    low = (low + 0x9E3779B9).getLow();
    high = (high + 0xBB67AE85).getLow();
  }
  return {x[0] << 32 ^ x[1], x[2] << 32 ^ x[3]};
}

template <typename Op>
static Value draw(Lowering &b, Op op, uint32_t stream,
                  function_ref<Scalar(Bits, Bits)> convert) {
  Extents shape = b.readDenseShape(op.getShape());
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
  return draw(b, op, /*stream=*/0, [&](Bits bits, Bits) {
    return bits.toFraction(getComputeType(type), type.getFPMantissaWidth());
  });
}

/// Uses the Box-Muller transform.
static Value lowerNormal(Lowering &b, RandomNormalOp op) {
  auto type = cast<FloatType>(getComputeType(b.getResultElementType()));
  return draw(b, op, /*stream=*/1, [&](Bits first, Bits second) {
    // The tails of the distribution come from small fractions, so this one
    // takes 62 bits to keep those precise.
    Scalar radius = sqrt(log(first.toFraction(type, 62) + 0x1p-63) * -2);
    return radius * cos(second.toFraction(type, type.getFPMantissaWidth()) *
                        (2 * std::numbers::pi));
  });
}

void addRandomOps(LoweringTable &table) {
  table.add(lowerUniform);
  table.add(lowerNormal);
}

} // namespace mlir::autodiff::lowering
