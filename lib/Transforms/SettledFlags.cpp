//===- SettledFlags.cpp - Flags of loops that soon stop changing ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PEELFLAGSPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// A longer body gains too little to be worth compiling twice.
static constexpr int64_t kMaxOps = 500;
/// Branches cost nothing if their tensors have at most this many elements,
/// since those become scalars.
static constexpr int64_t kMaxScalarElements = 4;
/// A shorter loop gains too little.
static constexpr uint64_t kMinTrips = 8;

using Flags = DenseSet<Value>;

/// The values of the body of `loop` that are true whenever `arguments` are.
static Flags propagate(scf::ForOp loop, Flags arguments) {
  Flags known = std::move(arguments);
  auto isTrue = [&](Value flag) {
    return known.contains(flag) || matchPattern(flag, m_One());
  };
  for (Operation &op : *loop.getBody())
    if ((isa<arith::OrIOp>(op) && llvm::any_of(op.getOperands(), isTrue)) ||
        (isa<arith::AndIOp>(op) && llvm::all_of(op.getOperands(), isTrue)))
      known.insert(op.getResult(0));
  return known;
}

/// The arguments of `loop` that are true on the trip after one on which
/// `arguments` are.
static Flags advance(scf::ForOp loop, const Flags &arguments) {
  Flags known = propagate(loop, arguments), next;
  for (auto [argument, yielded] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues()))
    if (argument.getType().isInteger(1) &&
        (known.contains(yielded) || matchPattern(yielded, m_One())))
      next.insert(argument);
  return next;
}

static bool guardsTensors(scf::ForOp loop, const Flags &arguments) {
  Flags known = propagate(loop, arguments);
  auto isLarge = [](Type type) {
    auto tensor = dyn_cast<TensorType>(type);
    return tensor && (!tensor.hasStaticShape() ||
                      tensor.getNumElements() > kMaxScalarElements);
  };
  return llvm::any_of(loop.getOps<scf::IfOp>(), [&](scf::IfOp branch) {
    return known.contains(branch.getCondition()) &&
           llvm::any_of(branch.getResultTypes(), isLarge);
  });
}

static void peelFlags(scf::ForOp loop) {
  // Each round finds a superset of the last, so this terminates.
  Flags settled;
  int64_t numPeeled = 0;
  for (Flags next; (next = advance(loop, settled)) != settled; ++numPeeled)
    settled = next;
  if (!guardsTensors(loop, settled))
    return;

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Index lower(b, loop.getLowerBound());
  Value middle = (lower + numPeeled).min(loop.getUpperBound()).getValue();
  auto first = cast<scf::ForOp>(b.clone(*loop));
  first.setUpperBound(middle);
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(first.getResults());
  Value always = arith::ConstantIntOp::create(b, 1, 1);
  for (Value flag : settled)
    flag.replaceAllUsesWith(always);
}

static bool isWorthCopying(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  int64_t numOps = 0;
  loop.walk([&](Operation *) { ++numOps; });
  return numOps <= kMaxOps && (!trips || trips->uge(kMinTrips)) &&
         loop.getInductionVar().getType().isIndex() &&
         isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
         !loop.getUnsignedCmp();
}

namespace {
struct PeelFlagsPass : autodiff::impl::PeelFlagsPassBase<PeelFlagsPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      if (isWorthCopying(loop))
        peelFlags(loop);
    });
  }
};
} // namespace
