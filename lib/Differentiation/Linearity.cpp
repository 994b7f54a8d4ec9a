//===- Linearity.cpp - Checking that a custom rule is linear --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Linearity.h"

#include "Precision.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// Judges the ops of a block by how they treat the values that depend on its
/// cotangents.
class Linearity {
public:
  Linearity(Block &block, ValueRange cotangents);

  bool isLinear(Operation *op) const;

  /// Whether `value` neither depends on a cotangent nor can be a plain zero.
  bool isOffset(Value value) const {
    return !activity.isVaried(value) && !mayBeZero.contains(value);
  }

private:
  size_t countVaried(ValueRange values) const {
    return llvm::count_if(values,
                          [&](Value x) { return activity.isVaried(x); });
  }

  Activity activity;
  /// The values that are made from zeros, or whose origin is out of sight.
  DenseSet<Value> mayBeZero;
};
} // namespace

static bool isZeroOrOpaque(Operation *op) {
  return op->getNumRegions() != 0 || !isMemoryEffectFree(op) ||
         isa<CallOpInterface, ZerosLikeOp, complex::ConstantOp,
             tensor::EmptyOp>(op) ||
         (op->hasTrait<OpTrait::ConstantLike>() &&
          (matchPattern(op, m_AnyZeroFloat()) ||
           getPrecision(op->getResult(0).getType()) == 0 ||
           isa<ComplexType>(getElementTypeOrSelf(op->getResult(0)))));
}

Linearity::Linearity(Block &block, ValueRange cotangents)
    : activity(getBodyOps(block), cotangents, {}) {
  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &inner : region)
        mayBeZero.insert_range(inner.getArguments());
    if (isZeroOrOpaque(op) || llvm::any_of(op->getOperands(), [&](Value x) {
          return !getElementTypeOrSelf(x).isIntOrIndex() &&
                 mayBeZero.contains(x);
        }))
      mayBeZero.insert_range(op->getResults());
  });
}

/// Whether `op` tests for equality or for NaN, as a guard against `0 * inf`
/// does.
static bool isGuard(Operation *op) {
  using Predicate = arith::CmpFPredicate;
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return llvm::is_contained({Predicate::OEQ, Predicate::ONE, Predicate::ORD,
                               Predicate::UEQ, Predicate::UNE, Predicate::UNO},
                              compare.getPredicate());
  return isa<EqOp, IsFiniteOp, IsNanOp, NanToNumOp, NeOp, complex::EqualOp,
             complex::NotEqualOp, math::IsFiniteOp, math::IsInfOp,
             math::IsNaNOp>(op);
}

bool Linearity::isLinear(Operation *op) const {
  ValueRange operands = op->getOperands();
  if (countVaried(operands) == 0 || isGuard(op))
    return true;
  if (isa<AddOp, SubOp, arith::AddFOp, arith::SubFOp, complex::AddOp,
          complex::SubOp>(op))
    return !isOffset(operands[0]) && !isOffset(operands[1]);
  if (isa<CrossOp, GerOp, MatmulOp, MatmulToShapeOp, MulNoNanOp, MulOp,
          arith::MulFOp, complex::MulOp, math::FmaOp>(op))
    return countVaried(operands.take_front(2)) <= 1;
  if (isa<DivNoNanOp, DivOp, arith::DivFOp, complex::DivOp>(op))
    return !activity.isVaried(operands[1]);
  if (auto ratio = dyn_cast<RatioOp>(op))
    return countVaried(operands) == 1 &&
           countVaried(operands.take_back(ratio.getDivisors())) == 0;
  if (isa<CholeskySolveOp, LstsqOp, SolveOp, TriangularSolveOp>(op))
    return !activity.isVaried(operands[0]);
  if (op->hasTrait<BroadcastingElementwise>() ||
      op->hasTrait<OpTrait::Elementwise>())
    return isa<AddcdivOp, AddcmulOp, AssignOp, CastOp, ComplexOp, ConjOp,
               ImagOp, LerpOp, NegOp, OnesLikeOp, RealOp, SelectOp, ZerosLikeOp,
               arith::ExtFOp, arith::NegFOp, arith::SelectOp, arith::TruncFOp,
               complex::ConjOp, complex::CreateOp, complex::ImOp,
               complex::NegOp, complex::ReOp>(op);
  return !isa<ArgmaxOp, ArgsortOp, CdistOp, CholeskyOp, CumulativeLogsumexpOp,
              DetOp, EuclideanNormOp, InverseOp, LogSoftmaxOp, LogsumexpOp,
              LpNormOp, MedianOp, ReduceMaxOp, ReduceMinOp, ReduceProdOp,
              ReduceStdOp, RenormOp, ScaleGradientOp, SlogdetOp, SoftmaxOp,
              SortOp, StopGradientOp>(op);
}

LogicalResult autodiff::verifyLinear(const Request &request, func::FuncOp rule,
                                     unsigned numCotangents,
                                     ArrayRef<unsigned> positions) {
  if (!rule.getBody().hasOneBlock())
    return success();

  // A copy of the rule keeps only what the wanted results need.
  ImplicitLocOpBuilder builder(rule.getLoc(), rule);
  Scratch scratch(builder);
  Block *copy = scratch.addBlock(rule.getArgumentTypes());
  builder.setInsertionPointToEnd(copy);
  IRMapping mapping;
  mapping.map(rule.getArguments(), copy->getArguments());
  for (Operation &op : rule.front().without_terminator())
    builder.clone(op, mapping);
  Operation *exit = rule.front().getTerminator();
  auto yield = scf::YieldOp::create(
      builder, llvm::map_to_vector(positions, [&](unsigned position) {
        return mapping.lookup(exit->getOperand(position));
      }));
  request.program.inlineCalls(*copy);
  Effects().strip({copy->begin(), yield->getIterator()});
  eraseDeadCode(*copy);

  auto report = [&](Location loc) {
    InFlightDiagnostic error = request.emitError(loc);
    error << "a 'jvp' needs the rule @" << rule.getName()
          << " to be linear in its cotangents, but ";
    return error;
  };
  Linearity linearity(*copy, copy->getArguments().take_back(numCotangents));
  WalkResult outcome = copy->walk([&](Operation *op) -> WalkResult {
    if (linearity.isLinear(op))
      return WalkResult::advance();
    return report(op->getLoc()) << "this '" << op->getName() << "' is not";
  });
  if (outcome.wasInterrupted())
    return failure();
  for (auto [position, gradient] :
       llvm::zip_equal(positions, yield.getOperands()))
    if (linearity.isOffset(gradient))
      return report(exit->getLoc())
             << "its result " << position << " depends on none of them";
  return success();
}
