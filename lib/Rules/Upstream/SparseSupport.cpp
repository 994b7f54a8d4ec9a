//===- SparseSupport.cpp - Where a linalg body is not zero ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SparseSupport.h"

#include "autodiff/IR/SparseFormat.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

SmallVector<unsigned> upstream::getSparseLoops(linalg::LinalgOp op,
                                               OpOperand &operand) {
  AffineMap map = op.getMatchingIndexingMap(&operand);
  return llvm::map_to_vector(
      llvm::seq<unsigned>(SparseFormat::of(operand.get()).getNumSparseAxes()),
      [&](unsigned axis) { return map.getDimPosition(axis); });
}

static SmallVector<unsigned> getLoops(const Support &support) {
  return llvm::to_vector(llvm::make_first_range(support.coordinates));
}

static bool lists(const Support &support, ArrayRef<unsigned> loops) {
  return llvm::all_of(
      loops, [&](unsigned loop) { return support.coordinates.contains(loop); });
}

/// The items of `support` at `positions`.
static Support pick(const Support &support, Val positions) {
  Support picked;
  for (auto [loop, coordinates] : support.coordinates)
    picked.coordinates[loop] = gather(coordinates, positions);
  return picked;
}

static Support ofPattern(Val pattern, ArrayRef<unsigned> loops) {
  Val places = pattern.create<SparseCoordinatesOp>(pattern);
  Support support;
  for (auto [axis, loop] : llvm::enumerate(loops))
    support.coordinates[loop] = column(places, static_cast<int64_t>(axis));
  return support;
}

Sizes SupportBuilder::getExtents(ArrayRef<unsigned> loops) const {
  return llvm::map_to_vector(loops,
                             [&](unsigned loop) { return extents[loop]; });
}

Val SupportBuilder::getPlaces(const Support &support,
                              ArrayRef<unsigned> loops) {
  return stack(llvm::map_to_vector(
      loops, [&](unsigned loop) { return support.coordinates.at(loop); }));
}

Val SupportBuilder::buildPattern(Val places, ArrayRef<OpFoldResult> shape,
                                 bool hasRows) {
  auto dense = RankedTensorType::get(
      SmallVector<int64_t>(shape.size(), ShapedType::kDynamic),
      builder.getI8Type());
  return places.wrap(SparsePatternOp::create(
                         builder, makeShape(builder, shape), places.getValue(),
                         getSparseType(dense, dense.getRank(), hasRows))
                         .getResult());
}

/// Each item of `a` with each of `b` that agrees in the loops that both list.
Support SupportBuilder::join(const Support &a, const Support &b) {
  // A row of this matrix has the items of `b` that agree in those loops.
  Val keysA = zerosLike(a.coordinates.begin()->second),
      keysB = zerosLike(b.coordinates.begin()->second);
  Index numKeys(builder, 1);
  for (auto [loop, coordinates] : b.coordinates) {
    if (!lists(a, loop))
      continue;
    Val extent = toInteger(builder, extents[loop]);
    keysA = keysA * extent + a.coordinates.at(loop);
    keysB = keysB * extent + coordinates;
    numKeys = numKeys * extents[loop];
  }
  Index count = extentOf(keysB, 0);
  Val rows = buildPattern(stack({keysB, range(builder, count)}),
                          {numKeys, count}, /*hasRows=*/true);

  Val indptr = rows.create<SparseIndptrOp>(rows),
      starts = gather(indptr, keysA);
  Val lengths = gather(indptr, keysA + 1) - starts;
  Val padded = lengths.create<PadOp>(lengths, lengths.constant(0), 1, 0);
  Val offsets = padded.create<CumsumOp>(padded, 0);
  Val fromA = offsets.create<CsrToCooOp>(offsets);
  Val inRow = iota(shapeOf(fromA), 0) - gather(offsets, fromA);
  Val fromB =
      gather(rows.create<SparseIndicesOp>(rows), gather(starts, fromA) + inRow);
  Support joined = pick(a, fromA);
  joined.coordinates.merge(pick(b, fromB).coordinates);
  return joined;
}

Support SupportBuilder::extend(Support support, ArrayRef<unsigned> loops) {
  for (unsigned loop : loops) {
    if (lists(support, loop))
      continue;
    Support all;
    all.coordinates[loop] =
        range(builder, support.isEmpty ? Index(builder, 0) : extents[loop]);
    support = support.coordinates.empty() ? all : join(support, all);
  }
  return support;
}

Support SupportBuilder::intersect(Support a, Support b) {
  if (a.isEmpty || b.isFull() || (a.source && a.source == b.source))
    return a;
  if (b.isEmpty || a.isFull())
    return b;
  if (!lists(a, getLoops(b)))
    std::swap(a, b);
  SmallVector<unsigned> loops = getLoops(b);
  if (!lists(a, loops))
    return join(b, a);
  Val pattern =
      buildPattern(getPlaces(b, loops), getExtents(loops), /*hasRows=*/false);
  Val found = pattern.create<SparseFindOp>(pattern, getPlaces(a, loops));
  return pick(
      a,
      findTrue(found <
               toInteger(builder, extentOf(b.coordinates.begin()->second, 0))));
}

Support SupportBuilder::unite(Support a, Support b) {
  if (a.isFull() || b.isEmpty || (a.source && a.source == b.source))
    return a;
  if (b.isFull() || a.isEmpty)
    return b;
  a = extend(a, getLoops(b));
  SmallVector<unsigned> loops = getLoops(a);
  Val places =
      concat({getPlaces(a, loops), getPlaces(extend(b, loops), loops)}, 0);
  return ofPattern(buildPattern(places, getExtents(loops), /*hasRows=*/false),
                   loops);
}

static bool isZero(Value value) {
  return matchPattern(value, m_AnyZeroFloat()) || matchPattern(value, m_Zero());
}

Support SupportBuilder::derive(Value value) {
  if (isZero(value))
    return {{}, nullptr, /*isEmpty=*/true};
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && argument.getOwner() == op.getBlock()) {
    OpOperand *operand = op.getMatchingOpOperand(argument);
    if (!isSparse(operand->get()))
      return {};
    // Operands with one pattern, read alike, have one support.
    auto getPattern = [&](OpOperand &use) {
      Value pattern = use.get();
      while (Value earlier = getPatternOperand(pattern))
        pattern = earlier;
      return std::pair(pattern, op.getMatchingIndexingMap(&use));
    };
    Support support =
        ofPattern({builder, operand->get()}, getSparseLoops(op, *operand));
    support.source = llvm::find_if(op->getOpOperands(), [&](OpOperand &other) {
      return getPattern(other) == getPattern(*operand);
    });
    return support;
  }

  Operation *inner = value.getDefiningOp();
  if (!inner || !op->isProperAncestor(inner))
    return {};
  auto of = [&](unsigned position) {
    return find(inner->getOperand(position));
  };
  auto choose = [&](Value ifTrue, Value ifFalse) {
    Support taken = intersect(of(0), find(ifTrue));
    return unite(taken, find(ifFalse));
  };
  if (isa<arith::MulFOp, arith::MulIOp, arith::AndIOp, complex::MulOp>(inner)) {
    Support left = of(0);
    return intersect(left, of(1));
  }
  if (isa<arith::AddFOp, arith::SubFOp, arith::AddIOp, arith::SubIOp,
          arith::OrIOp, arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
          arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, complex::AddOp,
          complex::SubOp, complex::CreateOp>(inner)) {
    Support left = of(0);
    return unite(left, of(1));
  }
  if (isa<arith::DivFOp, arith::NegFOp, arith::ExtFOp, arith::TruncFOp,
          arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::SIToFPOp,
          arith::UIToFPOp, arith::FPToSIOp, math::AbsFOp, math::AbsIOp,
          math::SqrtOp, math::CbrtOp, math::SinOp, math::SinhOp, math::TanOp,
          math::TanhOp, math::AsinOp, math::AsinhOp, math::AtanOp,
          math::AtanhOp, math::ErfOp, math::ExpM1Op, math::Log1pOp,
          math::CeilOp, math::FloorOp, math::TruncOp, math::RoundOp,
          math::RoundEvenOp, complex::DivOp, complex::NegOp, complex::ConjOp,
          complex::AbsOp, complex::ReOp, complex::ImOp, complex::SqrtOp,
          complex::SinOp, complex::TanhOp, complex::Expm1Op, complex::Log1pOp>(
          inner))
    return of(0);
  if (auto select = dyn_cast<arith::SelectOp>(inner))
    return choose(select.getTrueValue(), select.getFalseValue());
  if (auto branch = dyn_cast<scf::IfOp>(inner)) {
    unsigned result = cast<OpResult>(value).getResultNumber();
    return choose(branch.thenYield().getOperand(result),
                  branch.elseYield().getOperand(result));
  }
  if (auto test = dyn_cast<arith::CmpFOp>(inner);
      test && isZero(test.getRhs())) {
    APFloat zero(0.0);
    return arith::applyCmpPredicate(test.getPredicate(), zero, zero) ? Support()
                                                                     : of(0);
  }
  return {};
}

Support SupportBuilder::find(Value value) {
  if (auto entry = known.find(value); entry != known.end())
    return entry->second;
  Support support = derive(value);
  return known[value] = support;
}
