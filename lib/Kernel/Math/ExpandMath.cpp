//===- ExpandMath.cpp - The expansion of math ops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Math/Passes.h"

#include "Elementary.h"
#include "Library.h"
#include "Rounding.h"
#include "autodiff/Kernel/Analysis/Target.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::autodiff {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "autodiff/Kernel/Math/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::approx;

/// Whether `--convert-math-to-llvm` already lowers `op` well, so that it needs
/// no expansion.
static bool isLoweredUpstream(Operation *op) {
  return isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
             math::CountLeadingZerosOp, math::CountTrailingZerosOp,
             math::CtPopOp, math::FloorOp, math::FmaOp, math::RoundEvenOp,
             math::RoundOp, math::SqrtOp, math::TruncOp>(op);
}

static Value holdsInAnyLane(ImplicitLocOpBuilder &builder, Value condition) {
  if (!isa<VectorType>(condition.getType()))
    return condition;
  return vector::ReductionOp::create(builder, vector::CombiningKind::OR,
                                     condition);
}

//===----------------------------------------------------------------------===//
// Powers
//===----------------------------------------------------------------------===//

/// `x^y` if a few correctly rounded ops give it.
static std::optional<Scalar> expandSimplePower(Scalar x, double y) {
  if (y == 0)
    return x.constant(1);
  if (y == 1)
    return x;
  if (y == 2)
    return x * x;
  if (y == 3)
    return x * x * x;
  if (y == 4) {
    Scalar square = x * x;
    return square * square;
  }
  if (y == 0.5) {
    Scalar root = abs(x.apply<math::SqrtOp>());
    return select(x == -INFINITY, INFINITY, root);
  }
  if (y == -0.5)
    return 1 / *expandSimplePower(x, 0.5);
  // The magnitude gives -0 and -inf their results.
  if (y == 1.5 || y == 2.5)
    return abs(*expandSimplePower(x, y - 0.5) * *expandSimplePower(x, 0.5));
  if (y == -1.5)
    return abs(1 / x / *expandSimplePower(x, 0.5));
  if (y == -1 || y == -2)
    return expandSimplePower(1 / x, -y);
  return std::nullopt;
}

static Scalar isOdd(Scalar n) { return (n & 1) != 0; }

/// Computes `x^y` by repeated squaring. A negative power rounds toward zero.
static Scalar expandIntegerPower(Scalar x, Scalar y) {
  ScalarBuilder &b = x.getBuilder();
  Scalar one = x.constant(1);
  Value power = buildWhile(
      b, {one, x, y},
      [&](ValueRange state) {
        return holdsInAnyLane(b, Scalar(b, state[2]) != 0);
      },
      [&](ValueRange state) -> SmallVector<Value> {
        Scalar product(b, state[0]), square(b, state[1]), bits(b, state[2]);
        return {product * select(isOdd(bits), square, one), square * square,
                bits >> 1};
      })[0];
  // A negative power gives 0, except of 1 and -1, for which the loop's result
  // is correct.
  return select((y < 0) & (abs(x) != 1), 0, {b, power});
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
/// Builds what replaces one op.
class Expander {
public:
  Expander(Operation *op, bool inlines, bool isGpu, Library &library)
      : op(op), builder(op->getLoc(), op), inlines(inlines), isGpu(isGpu),
        library(library) {}

  SmallVector<Value> expand();

private:
  /// A float operand, in at least single precision.
  Scalar getOperand(unsigned index);
  Value narrow(Scalar x);
  Value expandTest(Scalar x);
  Scalar expandValue(Scalar x);
  /// Applies the function that C calls `name`.
  Scalar apply(StringRef name, Scalar x);
  Scalar callWhere(Scalar isHard, StringRef name, ValueRange operands,
                   Scalar result);
  Scalar remainder(Scalar x, Scalar y);
  Scalar raise(Scalar x);
  Scalar pow(Scalar x, Scalar y) {
    return inlines ? approx::pow(x, y) : call("pow", {x, y});
  }
  Scalar call(StringRef name, ValueRange operands) {
    return {builder, library.call(builder, name, operands)};
  }

  Operation *op;
  ScalarBuilder builder;
  /// Whether to inline polynomials, because they are faster than library calls.
  bool inlines;
  /// Whether to use the approximations of an NVIDIA GPU.
  bool isGpu;
  Library &library;
};
} // namespace

Scalar Expander::getOperand(unsigned index) {
  return Scalar(builder, op->getOperand(index)).widen();
}

Value Expander::narrow(Scalar x) {
  return x.to(getElementTypeOrSelf(op->getResult(0)));
}

/// Replaces `result` by a library call in the rare lanes where `isHard` holds.
/// The other lanes keep `result`, so no lane depends on its neighbours.
Scalar Expander::callWhere(Scalar isHard, StringRef name, ValueRange operands,
                           Scalar result) {
  Value isRare = holdsInAnyLane(builder, isHard);
  isRare = LLVM::ExpectOp::create(builder, isRare,
                                  arith::ConstantIntOp::create(builder, 0, 1));
  auto branch = scf::IfOp::create(
      builder, isRare,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(
            builder, Value(select(isHard, call(name, operands), result)));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, Value(result));
      });
  return {builder, branch.getResult(0)};
}

Scalar Expander::apply(StringRef name, Scalar x) {
  if (isGpu && x.getType().isF32() && name == "exp")
    return expOnGpu(x);
  if (isGpu && x.getType().isF32() && name == "tanh") {
    Value magnitude = tanhOnGpu(abs(x));
    for (Operation *user : op->getUsers())
      if (isa<math::AbsFOp>(user) && user->getResult(0).getType().isF32())
        user->getResult(0).replaceAllUsesWith(magnitude);
    return copySign({builder, magnitude}, x);
  }
  auto *function = llvm::StringSwitch<Scalar (*)(Scalar)>(name)
                       .Case("acos", approx::acos)
                       .Case("acosh", approx::acosh)
                       .Case("asin", approx::asin)
                       .Case("asinh", approx::asinh)
                       .Case("atan", approx::atan)
                       .Case("atanh", approx::atanh)
                       .Case("cbrt", approx::cbrt)
                       .Case("cos", approx::cos)
                       .Case("cosh", approx::cosh)
                       .Case("erf", approx::erf)
                       .Case("erfc", approx::erfc)
                       .Case("exp", approx::exp)
                       .Case("exp2", approx::exp2)
                       .Case("expm1", approx::expm1)
                       .Case("log", approx::log)
                       .Case("log10", approx::log10)
                       .Case("log1p", approx::log1p)
                       .Case("log2", approx::log2)
                       .Case("sin", approx::sin)
                       .Case("sinh", approx::sinh)
                       .Case("tan", approx::tan)
                       .Case("tanh", approx::tanh)
                       .Default(nullptr);
  if (!function || !inlines)
    return call(name, {x});
  Scalar result = function(x);
  bool takesAngle = llvm::is_contained({"sin", "cos", "tan"}, name);
  // A huge angle needs hundreds of bits of pi to reduce.
  return takesAngle ? callWhere(isHugeAngle(x), name, {x}, result) : result;
}

/// C's `fmod`, exactly. While the quotient has a fraction, rounding can raise
/// its whole part by one at most, and the fused multiply-add loses nothing.
Scalar Expander::remainder(Scalar x, Scalar y) {
  if (!inlines || isGpu)
    return call("fmod", {x, y});
  Scalar dividend = abs(x), divisor = abs(y), quotient = dividend / divisor;
  Scalar rest = fma(-quotient.apply<math::TruncOp>(), divisor, dividend);
  Scalar isEasy = (quotient < x.pick(0x1p23, 0x1p52)) & (divisor < HUGE_VAL);
  return callWhere(~isEasy, "fmod", {x, y},
                   copySign(select(rest < 0, rest + divisor, rest), x));
}

/// Expands `math.powf` or `math.fpowi`.
Scalar Expander::raise(Scalar x) {
  Value y = op->getOperand(1);
  APFloat real(0.0);
  APInt integer;
  std::optional<double> known;
  if (matchPattern(y, m_ConstantFloat(&real)))
    known = real.convertToDouble();
  else if (matchPattern(y, m_ConstantInt(&integer)))
    known = integer.signedRoundToDouble();
  if (known && inlines)
    if (std::optional<Scalar> power = expandSimplePower(x, *known))
      return *power;
  if (isa<math::PowFOp>(op))
    return pow(x, getOperand(1));

  // A large integer exponent loses its parity when converted to a float, so the
  // sign is computed from the integer.
  Scalar wide = x.to(builder.getF64Type()), n(builder, y);
  Scalar exponent = n.getElementType().isInteger(1)
                        ? select(n, -1, wide.constant(0))
                        : n.to(builder.getF64Type());
  Scalar magnitude = pow(abs(wide), exponent);
  return select(isOdd(n), copySign(magnitude, wide), magnitude);
}

Value Expander::expandTest(Scalar x) {
  if (isa<math::IsNaNOp>(op))
    return isNan(x);
  if (isa<math::IsInfOp>(op))
    return abs(x) == HUGE_VAL;
  if (isa<math::IsFiniteOp>(op))
    return isFinite(x);
  auto original = cast<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
  APFloat least = APFloat::getSmallestNormalized(original.getFloatSemantics());
  return isFinite(x) & (abs(x) >= least.convertToDouble());
}

Scalar Expander::expandValue(Scalar x) {
  return llvm::TypeSwitch<Operation *, Scalar>(op)
      .Case<math::PowFOp, math::FPowIOp>([&](auto) { return raise(x); })
      .Case([&](math::Atan2Op) {
        Scalar y = getOperand(1);
        return inlines ? approx::atan2(x, y) : call("atan2", {x, y});
      })
      .Case([&](arith::RemFOp) { return remainder(x, getOperand(1)); })
      .Case([&](math::RsqrtOp) { return 1 / x.apply<math::SqrtOp>(); })
      .Case([&](math::ClampFOp) {
        return maximum(minimum(x, getOperand(2)), getOperand(1));
      })
      // The rest have the names of C's functions.
      .Default([&](auto) { return apply(op->getName().stripDialect(), x); });
}

SmallVector<Value> Expander::expand() {
  if (auto power = dyn_cast<math::IPowIOp>(op))
    return {expandIntegerPower({builder, power.getLhs()},
                               {builder, power.getRhs()})};
  Scalar x = getOperand(0);
  if (isa<math::SincosOp>(op))
    return {narrow(apply("sin", x)), narrow(apply("cos", x))};
  if (isa<math::IsFiniteOp, math::IsInfOp, math::IsNaNOp, math::IsNormalOp>(op))
    return {expandTest(x)};
  return {narrow(expandValue(x))};
}

/// Moves `exp(-abs(x))` to just after `tanh(x)`. Their expansions share their
/// first steps, whose results would otherwise stay in registers in between.
static void moveUpToTanh(math::ExpOp exp) {
  auto negation = exp.getOperand().getDefiningOp<arith::NegFOp>();
  auto size =
      negation ? negation.getOperand().getDefiningOp<math::AbsFOp>() : nullptr;
  if (!size || size->getBlock() != exp->getBlock())
    return;
  for (Operation *tanh : size.getOperand().getUsers()) {
    if (!isa<math::TanhOp>(tanh) || tanh->getBlock() != exp->getBlock() ||
        !tanh->isBeforeInBlock(size))
      continue;
    for (Operation *op : std::array<Operation *, 3>{exp, negation, size})
      op->moveAfter(tanh);
    return;
  }
}

static LogicalResult checkType(Operation *op) {
  Type type = op->getOperand(0).getType(), element = type;
  auto vector = dyn_cast<VectorType>(type);
  if (vector && vector.getRank() == 1 && !vector.isScalable())
    element = vector.getElementType();
  if (element.isIntOrIndex() ||
      isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(element))
    return success();
  return op->emitError() << "'" << op->getName() << "' cannot be compiled for "
                         << type
                         << ", only for scalars and 1-D vectors of f16, bf16, "
                            "f32 and f64";
}

namespace {
struct ExpandMath : autodiff::impl::ExpandMathPassBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    Operation *module = getOperation();
    kernel::Target target = kernel::Target::get(module);
    // The polynomials need a fused multiply-add.
    bool inlines =
        portable || (tuned && (!target.isX86 || target.vectorBits > 128));
    Library library(module, prefix);

    module->walk(expandRoundingMode);
    module->walk(moveUpToTanh);
    SmallVector<Operation *> ops;
    module->walk([&](Operation *op) {
      if (portable
              ? isa<math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op)
              : isa<arith::RemFOp>(op) ||
                    (isa_and_present<math::MathDialect>(op->getDialect()) &&
                     !isLoweredUpstream(op)))
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      if (failed(checkType(op)))
        return signalPassFailure();
      op->replaceAllUsesWith(
          Expander(op, inlines, tuned && target.warpSize, library).expand());
      op->erase();
      if (library.hasFailed())
        return signalPassFailure();
    }
  }
};
} // namespace
