//===- Linearity.cpp - Checking that a custom rule is linear --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Linearity.h"

#include "Precision.h"
#include "autodiff/Analysis/PartialReads.h"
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
/// Decides whether each op of a block is linear in the values that depend on
/// the block's cotangents.
class Linearity {
public:
  Linearity(Block &block, ValueRange cotangents);

  bool isLinear(Operation *op) const;

  /// Whether `value` is a nonzero offset: it depends on no cotangent and is not
  /// in `mayBeZero`. Adding it would make the rule affine instead of linear.
  bool isOffset(Value value) const {
    return !activity.isVaried(value) && !mayBeZero.contains(value);
  }

private:
  size_t countVaried(ValueRange values) const {
    return llvm::count_if(values,
                          [&](Value x) { return activity.isVaried(x); });
  }

  Activity activity;
  /// The values that are computed from zeros, or whose origin cannot be
  /// inspected.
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

/// The operands that `op` adds, selects from or concatenates. The op is linear
/// only if none of them is an offset.
static ValueRange getTerms(Operation *op) {
  if (isa<SelectOp, arith::SelectOp>(op))
    return op->getOperands().drop_front();
  if (isa<AddOp, ComplexOp, ConcatOp, PadOp, SubOp, arith::AddFOp,
          arith::SubFOp, complex::AddOp, complex::CreateOp, complex::SubOp,
          tensor::ConcatOp, tensor::FromElementsOp>(op))
    return op->getOperands();
  return {};
}

Linearity::Linearity(Block &block, ValueRange cotangents)
    : activity(getBodyOps(block), cotangents, {}) {
  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &inner : region)
        mayBeZero.insert_range(inner.getArguments());
    auto vanishes = [&](Value x) {
      return !getElementTypeOrSelf(x).isIntOrIndex() && mayBeZero.contains(x);
    };
    ValueRange terms = getTerms(op);
    if (isZeroOrOpaque(op) ||
        (terms.empty() ? llvm::any_of(op->getOperands(), vanishes)
                       : llvm::all_of(terms, vanishes)))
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
  if (ValueRange terms = getTerms(op); !terms.empty())
    return llvm::none_of(terms, [&](Value x) { return isOffset(x); });
  // `a * b + c` is linear if `c` is not an offset, and the product either has
  // exactly one varied factor or may be zero.
  auto isMultiplyAdd = [&](ValueRange factors, Value addend) {
    size_t count = countVaried(factors);
    return !isOffset(addend) &&
           (count == 1 || (count == 0 && !llvm::all_of(factors, [&](Value x) {
                             return isOffset(x);
                           })));
  };
  if (isa<math::FmaOp>(op))
    return isMultiplyAdd(operands.take_front(2), operands[2]);
  if (isa<AddcdivOp, AddcmulOp>(op))
    return isMultiplyAdd(operands.drop_front(), operands[0]) &&
           (isa<AddcmulOp>(op) || !activity.isVaried(operands[2]));
  if (isa<LerpOp>(op))
    return !activity.isVaried(operands[2]) && !isOffset(operands[0]) &&
           !isOffset(operands[1]);
  if (auto ratio = dyn_cast<RatioOp>(op))
    return countVaried(operands) == 1 &&
           countVaried(operands.take_back(ratio.getDivisors())) == 0;

  // These are linear in one operand while the others are fixed.
  if (isa<ConvOp, ConvTransposeOp, CrossOp, EinsumOp, GerOp, MatmulOp,
          MatmulToShapeOp, MulNoNanOp, MulOp, SparseMatmulOp, SparseMulOp,
          SparseProductOp, arith::MulFOp, complex::MulOp>(op))
    return countVaried(operands) == 1;
  if (isa<SpectralMapOp>(op))
    return countVaried(operands) == 1 && !activity.isVaried(operands[0]);
  if (isa<SampledProductOp, SddmmOp>(op))
    return countVaried(operands.drop_front()) <= 1;
  if (isa<CholeskySolveOp, DivNoNanOp, DivOp, PolarOp, SparseDivOp, XlogyOp,
          arith::DivFOp, complex::DivOp>(op))
    return countVaried(operands.drop_front()) == 0;
  if (isa<CholeskyCotangentOp, LinearScanOp, LstsqOp, SolveOp, SparseSolveOp,
          TriangularSolveOp>(op))
    return countVaried(operands) == 1 && activity.isVaried(operands[1]);
  if (isa<TridiagonalMatmulOp, TridiagonalSolveOp>(op))
    return countVaried(operands.drop_back()) == 0;

  if (isa<AutodiffDialect>(op->getDialect()))
    return isViewOp(op) || isShapeQuery(op) ||
           isa<AddAlongAxisOp, AllReduceOp, AssignOp, AvgPoolOp, BandPartOp,
               CastOp, ConjOp, CumsumOp, DenseToSparseOp, DiagonalOp, FftOp,
               GatherNdOp, GatherOp, IfftOp, ImagOp, IndexAddOp, IrfftOp,
               MakeCooOp, MakeCsrOp, NarrowOp, NegOp, OnesLikeOp,
               ProductPatternOp, RealOp, ReduceMeanOp, ReduceSumOp, RfftOp,
               ScatterNdOp, SeqAppendOp, SeqConcatOp, SeqGetOp, SeqInsertOp,
               SeqMakeOp, SeqRepeatOp, SeqSetOp, SetDiagonalOp, SparseAddOp,
               SparseCoordinatesOp, SparseDenseAddOp, SparseFindOp,
               SparseIndicesOp, SparseIndptrOp, SparseReduceSumOp,
               SparseSampleOp, SparseSumToShapeOp, SparseToDenseOp,
               SparseTransposeOp, SparseValuesOp, SumToShapeOp, TakeAlongAxisOp,
               TraceOp, WithValuesOp, ZerosLikeOp>(op);
  // The remaining upstream ops that are not elementwise only move elements, or
  // have a body whose ops are checked separately.
  return !op->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ExtFOp, arith::NegFOp, arith::TruncFOp, complex::ConjOp,
             complex::ImOp, complex::NegOp, complex::ReOp>(op);
}

LogicalResult autodiff::verifyLinear(const Request &request, func::FuncOp rule,
                                     unsigned numCotangents,
                                     ArrayRef<unsigned> positions,
                                     bool isForward) {
  if (!rule.getBody().hasOneBlock())
    return success();

  // Check a copy of the rule that is reduced to the code for the wanted
  // results.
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
  request.program.inlineCalls(*copy, /*evenMarked=*/true);
  Effects().strip({copy->begin(), yield->getIterator()});
  eraseDeadCode(*copy);

  auto report = [&](Location loc) {
    InFlightDiagnostic error = request.emitError(loc);
    error << (isForward ? "a gradient" : "a 'jvp'") << " needs the rule @"
          << rule.getName() << " to be linear in its "
          << (isForward ? "tangents" : "cotangents") << ", but ";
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
