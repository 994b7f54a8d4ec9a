//===- IndexBounds.cpp - How large a kernel's indices get -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "IndexBounds.h"

#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Bounds saturate here, so that a product of two does not overflow.
static constexpr int64_t tooLarge = int64_t(INT32_MAX) + 1;

/// Whether the last two operands of `op` bound its result.
static bool hasRule(Operation *op) {
  return isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                         arith::DivSIOp, arith::RemSIOp, arith::MinSIOp,
                         arith::MaxSIOp, arith::SelectOp, arith::AndIOp,
                         arith::OrIOp, arith::XOrIOp>(op);
}

IndexBounds::IndexBounds(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel,
                         const DataFlowSolver &ranges)
    : launch(launch), ranges(ranges),
      host(launch.getLoc(), launch.getContext()), largest(host, 0) {
  host.setInsertionPointToEnd(&draft);
  for (auto [argument, operand] :
       llvm::zip(kernel.getArguments(), launch.getKernelOperands()))
    if (argument.getType().isIndex())
      uniforms[argument] = operand;
}

std::optional<int64_t> IndexBounds::getStaticBound(Value index) const {
  const auto *lattice =
      ranges.lookupState<dataflow::IntegerValueRangeLattice>(index);
  if (!lattice || lattice->getValue().isUninitialized())
    return std::nullopt;
  const ConstantIntRanges &range = lattice->getValue().getValue();
  APInt bound = llvm::APIntOps::umax(range.smin().abs(), range.smax().abs());
  return bound.ult(tooLarge) ? std::optional(bound.getSExtValue())
                             : std::nullopt;
}

bool IndexBounds::alwaysFits(scf::ForOp loop) const {
  return alwaysFits(loop.getLowerBound()) &&
         getStaticBound(loop.getUpperBound()).value_or(tooLarge) +
                 getStaticBound(loop.getStep()).value_or(tooLarge) <
             tooLarge;
}

bool IndexBounds::mayFit(scf::ForOp loop) {
  std::optional<Index> end = getBound(loop.getUpperBound()),
                       step = getBound(loop.getStep());
  return end && step && mayFit(loop.getLowerBound()) && require(*end + *step);
}

Value IndexBounds::getUniform(Value index) {
  if (auto found = uniforms.find(index); found != uniforms.end())
    return found->second;
  Operation *op = index.getDefiningOp();
  Value uniform;
  if ((hasRule(op) || isa_and_present<arith::ConstantOp, arith::CmpIOp>(op)) &&
      isPure(op)) {
    SmallVector<Value> operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return getUniform(operand); });
    if (!llvm::is_contained(operands, Value())) {
      Operation *copy = host.clone(*op);
      copy->setOperands(operands);
      uniform = copy->getResult(0);
    }
  }
  return uniforms[index] = uniform;
}

Index IndexBounds::getMagnitude(Value uniform) {
  Index value = Index(host, uniform).max(-tooLarge);
  return value.max(Index(host, 0) - value).min(tooLarge);
}

std::optional<Index> IndexBounds::require(Index bound) {
  if (bound.getConstant().value_or(0) >= tooLarge)
    return std::nullopt;
  largest = largest.max(bound);
  return bound.min(tooLarge);
}

std::optional<Index> IndexBounds::getBound(Value index) {
  if (!index.getType().isIndex())
    return std::nullopt;
  if (std::optional<int64_t> bound = getStaticBound(index))
    return Index(host, *bound);
  if (auto found = bounds.find(index); found != bounds.end())
    return found->second;
  std::optional<Index> bound = deriveBound(index);
  return bounds[index] = bound ? require(*bound) : std::nullopt;
}

std::optional<Index> IndexBounds::deriveBound(Value index) {
  if (Value uniform = getUniform(index))
    return getMagnitude(uniform);
  if (auto id = index.getDefiningOp<gpu::BlockIdOp>();
      id && id.getDimension() == gpu::Dimension::x)
    return getMagnitude(launch.getGridSizeX());

  Operation *op = index.getDefiningOp();
  ValueRange operands;
  if (scf::ForOp loop = scf::getForInductionVarOwner(index);
      loop && !loop.getUnsignedCmp()) {
    op = loop;
    operands = op->getOperands().take_front(2);
  } else if (hasRule(op)) {
    operands = op->getOperands().take_back(2);
  } else {
    return std::nullopt;
  }
  std::optional<Index> a = getBound(operands[0]),
                       b = a ? getBound(operands[1]) : std::nullopt;
  if (!b)
    return std::nullopt;
  return TypeSwitch<Operation *, Index>(op)
      .Case<arith::AddIOp, arith::SubIOp>([&](auto) { return *a + *b; })
      .Case([&](arith::MulIOp) { return *a * *b; })
      .Case([&](arith::DivSIOp) {
        Value divisor = getUniform(operands[1]);
        return divisor ? *a / getMagnitude(divisor).max(1) : *a;
      })
      .Case([&](arith::RemSIOp) { return a->min(*b); })
      // The result has no more bits than an operand.
      .Case<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(
          [&](auto) { return a->max(*b) * 2; })
      .Default([&](auto) { return a->max(*b); });
}

Value IndexBounds::buildCondition() {
  Value condition = largest.lt(tooLarge);
  launch->getBlock()->getOperations().splice(launch->getIterator(),
                                             draft.getOperations());
  return condition;
}
