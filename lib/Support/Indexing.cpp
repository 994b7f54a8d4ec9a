//===- Indexing.cpp - Index arithmetic and ranges -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Indexing.h"

#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Interfaces.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/Support/Interfaces.cpp.inc"

//===----------------------------------------------------------------------===//
// Ranges
//===----------------------------------------------------------------------===//

/// How many operands deep the search for a range goes. The search is not
/// memoized, but indices are short expressions.
constexpr unsigned maxRangeDepth = 6;

/// If `value` is an induction variable, returns its first value and its
/// exclusive upper bound.
static std::optional<std::pair<OpFoldResult, OpFoldResult>>
getLoopBounds(Value value) {
  if (auto index = value.getDefiningOp<linalg::IndexOp>()) {
    auto op = dyn_cast<linalg::LinalgOp>(index->getParentOp());
    int64_t end =
        op ? op.getStaticLoopRanges()[index.getDim()] : ShapedType::kDynamic;
    if (ShapedType::isDynamic(end))
      return std::nullopt;
    return {{IntegerAttr::get(value.getType(), 0),
             IntegerAttr::get(value.getType(), end)}};
  }
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !value.getType().isIndex())
    return std::nullopt;
  Operation *parent = argument.getOwner()->getParentOp();
  if (auto nest = dyn_cast<CountingOpInterface>(parent))
    return {{IntegerAttr::get(value.getType(), 0),
             nest.getExtents()[argument.getArgNumber()]}};
  if (auto loop = dyn_cast<scf::ForOp>(parent);
      loop && value == loop.getInductionVar() && !loop.getUnsignedCmp())
    return {{loop.getLowerBound(), loop.getUpperBound()}};
  return std::nullopt;
}

static ConstantIntRanges getRange(OpFoldResult index, unsigned depth = 0) {
  auto value = dyn_cast<Value>(index);
  if (!value)
    return ConstantIntRanges::constant(
        cast<IntegerAttr>(cast<Attribute>(index)).getValue());
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  ConstantIntRanges range = ConstantIntRanges::maxRange(width);
  if (depth == maxRangeDepth)
    return range;
  if (value.getDefiningOp<tensor::DimOp>())
    return ConstantIntRanges::fromSigned(APInt::getZero(width), range.smax());
  if (auto bounds = getLoopBounds(value)) {
    APInt first = getRange(bounds->first, depth + 1).smin();
    APInt end = getRange(bounds->second, depth + 1).smax();
    return first.slt(end) ? ConstantIntRanges::fromSigned(first, end - 1)
                          : range;
  }
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || !isa<arith::ArithDialect>(op->getDialect()) ||
      !llvm::all_of(op->getOperandTypes(),
                    [](Type type) { return type.isIntOrIndex(); }))
    return range;
  SmallVector<IntegerValueRange> operands;
  for (Value operand : op->getOperands())
    operands.emplace_back(getRange(operand, depth + 1));
  op.inferResultRangesFromOptional(
      operands, [&](Value result, const IntegerValueRange &inferred) {
        if (result == value && !inferred.isUninitialized())
          range = inferred.getValue();
      });
  return range;
}

bool autodiff::isKnownInRange(OpFoldResult index, OpFoldResult extent) {
  ConstantIntRanges range = getRange(index);
  if (range.smin().isNegative())
    return false;
  if (range.smax().slt(getRange(extent).smin()))
    return true;
  auto value = dyn_cast<Value>(index);
  auto bounds = value ? getLoopBounds(value) : std::nullopt;
  return bounds && bounds->second == extent;
}

Value autodiff::buildIsNonNegative(ImplicitLocOpBuilder &builder,
                                   OpFoldResult index) {
  if (!getRange(index).smin().isNegative())
    return arith::ConstantIntOp::create(builder, 1, 1);
  return Index(builder, index).ge(0);
}

Value autodiff::buildIsInRange(ImplicitLocOpBuilder &builder,
                               OpFoldResult index, OpFoldResult extent) {
  if (isKnownInRange(index, extent))
    return arith::ConstantIntOp::create(builder, 1, 1);
  Value position = Index(builder, index).getValue();
  return builder.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::ult, position, Index(builder, extent).getValue());
}

Value autodiff::buildIsInRange(ImplicitLocOpBuilder &builder,
                               ValueRange indices,
                               ArrayRef<OpFoldResult> shape) {
  Value all = arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    all = builder.createOrFold<arith::AndIOp>(
        buildIsInRange(builder, index, extent), all);
  return all;
}

bool autodiff::isTrue(Value condition) {
  return matchPattern(condition, m_One());
}

void autodiff::when(ImplicitLocOpBuilder &builder, Value condition,
                    function_ref<void()> buildThen) {
  if (!condition || isTrue(condition))
    return buildThen();
  if (matchPattern(condition, m_Zero()))
    return;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(scf::IfOp::create(builder, condition).thenYield());
  buildThen();
}

Value autodiff::when(ImplicitLocOpBuilder &builder, Value condition,
                     function_ref<Value()> buildThen, Value otherwise) {
  if (!condition || isTrue(condition))
    return buildThen();
  if (matchPattern(condition, m_Zero()))
    return otherwise;
  return scf::IfOp::create(
             builder, condition,
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, buildThen());
             },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(builder, otherwise);
             })
      .getResult(0);
}

//===----------------------------------------------------------------------===//
// Affine expressions
//===----------------------------------------------------------------------===//

Index autodiff::evaluate(ImplicitLocOpBuilder &builder, AffineExpr expr,
                         ValueRange point) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return {builder, point[loop.getPosition()]};
  if (auto number = dyn_cast<AffineConstantExpr>(expr))
    return {builder, number.getValue()};
  auto binary = cast<AffineBinaryOpExpr>(expr);
  Index lhs = evaluate(builder, binary.getLHS(), point);
  Index rhs = evaluate(builder, binary.getRHS(), point);
  if (expr.getKind() == AffineExprKind::Add)
    return lhs + rhs;
  if (expr.getKind() == AffineExprKind::Mul)
    return lhs * rhs;
  if (expr.getKind() == AffineExprKind::CeilDiv)
    lhs = lhs + (rhs - 1);

  // A division that truncates is much cheaper than one that rounds down.
  bool mayBeNegative = rhs.getConstant().value_or(0) <= 0;
  binary.getLHS().walk([&](AffineExpr part) {
    auto number = dyn_cast<AffineConstantExpr>(part);
    mayBeNegative |= number && number.getValue() < 0;
  });
  bool isMod = expr.getKind() == AffineExprKind::Mod;
  if (!mayBeNegative)
    return isMod ? lhs % rhs : lhs / rhs;
  Value dividend = lhs.getValue();
  Index quotient(builder, builder.createOrFold<arith::FloorDivSIOp>(
                              dividend, rhs.getValue()));
  return isMod ? lhs - quotient * rhs : quotient;
}

SmallVector<Value> autodiff::evaluate(ImplicitLocOpBuilder &builder,
                                      AffineMap map, ValueRange point) {
  return llvm::map_to_vector(map.getResults(), [&](AffineExpr expr) {
    return evaluate(builder, expr, point).getValue();
  });
}

//===----------------------------------------------------------------------===//
// Reading elements
//===----------------------------------------------------------------------===//

Value autodiff::buildScalarZero(OpBuilder &builder, Location loc, Type type) {
  if (isa<ComplexType>(type))
    return buildIdentity(builder, loc, arith::AtomicRMWKind::addf, type);
  return arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type));
}

SmallVector<Value> autodiff::buildGatheredPlace(ImplicitLocOpBuilder &builder,
                                                Value whole, Value coordinates,
                                                ArrayRef<int64_t> axes,
                                                ValueRange indices) {
  int64_t rank = cast<TensorType>(whole.getType()).getRank();
  int64_t batchRank = cast<TensorType>(coordinates.getType()).getRank() - 1;
  bool keepsAxes = std::ssize(indices) == batchRank + rank;
  auto next = indices.begin() + batchRank;
  SmallVector<Value> place;
  for (int64_t axis : llvm::seq(rank)) {
    const int64_t *picked = llvm::find(axes, axis);
    if (picked == axes.end()) {
      place.push_back(*next++);
      continue;
    }
    if (keepsAxes)
      ++next;
    SmallVector<Value> at = indices.take_front(batchRank);
    at.push_back(
        arith::ConstantIndexOp::create(builder, picked - axes.begin()));
    place.push_back(getValueOrCreateCastToIndexLike(
        builder, builder.getLoc(), builder.getIndexType(),
        tensor::ExtractOp::create(builder, coordinates, at)));
  }
  return place;
}

void autodiff::guardExtract(tensor::ExtractOp op,
                            ArrayRef<OpFoldResult> shape) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value inRange = buildIsInRange(builder, op.getIndices(), shape);
  if (isTrue(inRange))
    return;
  auto branch = scf::IfOp::create(builder, op.getType(), inRange,
                                  /*withElseRegion=*/true);
  op.replaceAllUsesWith(branch.getResult(0));
  builder.setInsertionPointToStart(branch.thenBlock());
  op->moveBefore(scf::YieldOp::create(builder, op.getResult()));
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder,
                       buildScalarZero(builder, op.getLoc(), op.getType()));
}
