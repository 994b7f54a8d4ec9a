//===- ExpandMath.cpp - The expansion of math ops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Math/Passes.h"

#include "Library.h"
#include "Rounding.h"
#include "autodiff/Kernel/Math/Elementary.h"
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
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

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

/// `type`, a scalar or a vector, with elements of type `element`.
static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

/// Rounds or extends a float.
static Real convert(Real x, FloatType element) {
  Type type = withElement(x.getType(), element);
  if (type == x.getType())
    return x;
  if (element.getWidth() > x.getElementType().getWidth())
    return x.create<arith::ExtFOp>(type, Value(x));
  return x.create<arith::TruncFOp>(type, x);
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
static std::optional<Real> expandSimplePower(Real x, double y) {
  if (y == 0)
    return x.constant(1);
  if (y == 1)
    return x;
  if (y == 2)
    return x * x;
  if (y == 3)
    return x * x * x;
  if (y == 4) {
    Real square = x * x;
    return square * square;
  }
  if (y == 0.5) {
    Real root = abs(x.create<math::SqrtOp>(x));
    return select(isEqual(x, -INFINITY), INFINITY, root);
  }
  if (y == -0.5)
    return x.constant(1) / *expandSimplePower(x, 0.5);
  if (y == -1 || y == -2)
    return expandSimplePower(x.constant(1) / x, -y);
  return std::nullopt;
}

/// Whether an integer is odd.
static Value isOdd(ImplicitLocOpBuilder &builder, Value n) {
  if (getElementTypeOrSelf(n).isInteger(1))
    return n;
  Type type = withElement(n.getType(), builder.getI1Type());
  if (getElementTypeOrSelf(n).isIndex())
    return arith::IndexCastOp::create(builder, type, n);
  return arith::TruncIOp::create(builder, type, n);
}

/// Computes `x^y` by repeated squaring. A negative power rounds toward zero.
static Value expandIntegerPower(ImplicitLocOpBuilder &builder, Value x,
                                Value y) {
  using Predicate = arith::CmpIPredicate;
  Type type = x.getType();
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  Value one = arith::ConstantOp::create(builder, builder.getOneAttr(type));
  auto loop = scf::WhileOp::create(
      builder, TypeRange{type, type, type}, ValueRange{one, x, y},
      [&](OpBuilder &, Location, ValueRange state) {
        Value remains =
            arith::CmpIOp::create(builder, Predicate::ne, state[2], zero);
        scf::ConditionOp::create(builder, holdsInAnyLane(builder, remains),
                                 state);
      },
      [&](OpBuilder &, Location, ValueRange state) {
        Value product = state[0], square = state[1], bits = state[2];
        Value factor =
            arith::SelectOp::create(builder, isOdd(builder, bits), square, one);
        scf::YieldOp::create(
            builder, ValueRange{arith::MulIOp::create(builder, product, factor),
                                arith::MulIOp::create(builder, square, square),
                                arith::ShRUIOp::create(builder, bits, one)});
      });
  // A negative power gives 0, except of 1 and -1, for which the loop's result
  // is correct.
  Value isNegative = arith::CmpIOp::create(builder, Predicate::slt, y, zero);
  Value isNotUnit = arith::CmpIOp::create(
      builder, Predicate::ne, math::AbsIOp::create(builder, x), one);
  return arith::SelectOp::create(
      builder, arith::AndIOp::create(builder, isNegative, isNotUnit), zero,
      loop.getResult(0));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
struct Target {
  /// Whether to inline polynomials, because they are faster than library calls.
  bool inlines;
  bool hasAvx512;
};

/// Builds what replaces one op.
class Expander {
public:
  Expander(Operation *op, Target target, Library &library)
      : op(op), builder(op->getLoc(), op), target(target), library(library) {
    builder.hasAvx512 = target.hasAvx512;
  }

  SmallVector<Value> expand();

private:
  /// A float operand, in at least single precision.
  Real getOperand(unsigned index);
  Value narrow(Real x);
  Value expandTest(Real x);
  Real expandValue(Real x);
  /// Applies the function that C calls `name`.
  Real apply(StringRef name, Real x);
  Real guardAngle(StringRef name, Real x, Real result);
  Real raise(Real x);
  Real pow(Real x, Real y) {
    return target.inlines ? approx::pow(x, y) : call("pow", {x, y});
  }
  Real call(StringRef name, ValueRange operands) {
    return {builder, library.call(builder, name, operands)};
  }

  Operation *op;
  RealBuilder builder;
  Target target;
  Library &library;
};
} // namespace

Real Expander::getOperand(unsigned index) {
  Real x(builder, op->getOperand(index));
  return convert(x, x.pick(builder.getF32Type(), builder.getF64Type()));
}

Value Expander::narrow(Real x) {
  return convert(x, cast<FloatType>(getElementTypeOrSelf(op->getResult(0))));
}

/// Replaces `result` by a library call in the rare lanes whose angle needs
/// hundreds of bits of pi to reduce. The other lanes keep `result`, so no lane
/// depends on its neighbours.
Real Expander::guardAngle(StringRef name, Real x, Real result) {
  Value isHuge = isHugeAngle(x);
  Value isRare = holdsInAnyLane(builder, isHuge);
  isRare = LLVM::ExpectOp::create(builder, isRare,
                                  arith::ConstantIntOp::create(builder, 0, 1));
  auto branch = scf::IfOp::create(
      builder, isRare,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder,
                             Value(select(isHuge, call(name, {x}), result)));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(builder, Value(result));
      });
  return {builder, branch.getResult(0)};
}

Real Expander::apply(StringRef name, Real x) {
  auto *function = llvm::StringSwitch<Real (*)(Real)>(name)
                       .Case("cos", approx::cos)
                       .Case("erf", approx::erf)
                       .Case("erfc", approx::erfc)
                       .Case("exp", approx::exp)
                       .Case("expm1", approx::expm1)
                       .Case("log", approx::log)
                       .Case("log1p", approx::log1p)
                       .Case("log2", approx::log2)
                       .Case("sin", approx::sin)
                       .Case("tanh", approx::tanh)
                       .Default(nullptr);
  if (!function || !target.inlines)
    return call(name, {x});
  Real result = function(x);
  return name == "sin" || name == "cos" ? guardAngle(name, x, result) : result;
}

/// Expands `math.powf` or `math.fpowi`.
Real Expander::raise(Real x) {
  Value y = op->getOperand(1);
  APFloat real(0.0);
  APInt integer;
  std::optional<double> known;
  if (matchPattern(y, m_ConstantFloat(&real)))
    known = real.convertToDouble();
  else if (matchPattern(y, m_ConstantInt(&integer)))
    known = integer.signedRoundToDouble();
  if (known && target.inlines)
    if (std::optional<Real> power = expandSimplePower(x, *known))
      return *power;
  if (isa<math::PowFOp>(op))
    return pow(x, getOperand(1));

  // A large integer exponent loses its parity when converted to a float, so the
  // sign is computed from the integer.
  if (getElementTypeOrSelf(y).isIndex())
    y = arith::IndexCastOp::create(
        builder, withElement(y.getType(), builder.getI64Type()), y);
  Real wide = convert(x, builder.getF64Type());
  Real exponent = wide.create<arith::SIToFPOp>(wide.getType(), y);
  Real magnitude = pow(abs(wide), exponent);
  Real signedPower = copySign(magnitude, wide);
  return select(isOdd(builder, y), signedPower, magnitude);
}

Value Expander::expandTest(Real x) {
  if (isa<math::IsNaNOp>(op))
    return arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, x, x);
  Real magnitude = abs(x);
  if (isa<math::IsInfOp>(op))
    return isEqual(magnitude, INFINITY);
  Value isFinite = magnitude < INFINITY;
  if (isa<math::IsFiniteOp>(op))
    return isFinite;
  auto original = cast<FloatType>(getElementTypeOrSelf(op->getOperand(0)));
  APFloat least = APFloat::getSmallestNormalized(original.getFloatSemantics());
  Value isLarge =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OGE, magnitude,
                            x.constant(least.convertToDouble()));
  return arith::AndIOp::create(builder, isFinite, isLarge);
}

Real Expander::expandValue(Real x) {
  return llvm::TypeSwitch<Operation *, Real>(op)
      .Case<math::PowFOp, math::FPowIOp>([&](auto) { return raise(x); })
      .Case([&](math::Atan2Op) { return call("atan2", {x, getOperand(1)}); })
      .Case([&](arith::RemFOp) { return call("fmod", {x, getOperand(1)}); })
      .Case([&](math::RsqrtOp) {
        Real root = x.create<math::SqrtOp>(x);
        return x.constant(1) / root;
      })
      .Case([&](math::ClampFOp) {
        Real capped = x.create<arith::MinimumFOp>(x, getOperand(2));
        return x.create<arith::MaximumFOp>(capped, getOperand(1));
      })
      // The rest have the names of C's functions.
      .Default([&](auto) { return apply(op->getName().stripDialect(), x); });
}

SmallVector<Value> Expander::expand() {
  if (auto power = dyn_cast<math::IPowIOp>(op))
    return {expandIntegerPower(builder, power.getLhs(), power.getRhs())};
  Real x = getOperand(0);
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
    if (!llvm::is_contained({128U, 256U, 512U}, vectorBits)) {
      module->emitError("vector-bits must be 128, 256 or 512");
      return signalPassFailure();
    }
    bool isX86 =
        llvm::Triple(triple.empty() ? llvm::sys::getProcessTriple() : triple)
            .isX86_64();
    // The polynomials need a fused multiply-add.
    Target target = {.inlines = tuned && (!isX86 || vectorBits > 128),
                     .hasAvx512 = isX86 && vectorBits == 512};
    Library library(module, tuned && isX86 ? vectorBits : 0U, prefix);

    module->walk(expandRoundingMode);
    module->walk(moveUpToTanh);
    SmallVector<Operation *> ops;
    module->walk([&](Operation *op) {
      if (isa<arith::RemFOp>(op) ||
          (isa_and_present<math::MathDialect>(op->getDialect()) &&
           !isLoweredUpstream(op)))
        ops.push_back(op);
    });
    for (Operation *op : ops) {
      if (failed(checkType(op)))
        return signalPassFailure();
      op->replaceAllUsesWith(Expander(op, target, library).expand());
      op->erase();
      if (library.hasFailed())
        return signalPassFailure();
    }
  }
};
} // namespace
