//===- Sparse.cpp - Sparse tensors ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The cotangent of a sparse tensor shares its sparsity pattern, so every rule
// is dense work on the stored values.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Utils/Regions.h"

using namespace mlir;
using namespace mlir::autodiff;

static Val valuesOf(Val a) { return a.wrap(getPayload(a.getBuilder(), a)); }

static Val withValues(Val like, Val values) {
  return like.wrap(withPayload(like.getBuilder(), like, values));
}

static Val coordinatesOf(Val a) { return a.create<SparseCoordinatesOp>(a); }

/// The elements of `dense` at the pattern of `like`.
static Val sample(Val like, Val dense) {
  Val sampled = like.create<SparseSampleOp>(like, dense);
  return sampled.create<SparseValuesOp>(sampled);
}

static Val sumToShape(Val a, Val shape) {
  return a.create<SparseSumToShapeOp>(a, shape);
}

//===----------------------------------------------------------------------===//
// Definitions
//===----------------------------------------------------------------------===//

static Val make(ValueRange structure, Val values, Value shape, Type type) {
  ImplicitLocOpBuilder &builder = values.getBuilder();
  auto made = SparsePatternOp::create(builder, shape, structure, type);
  Val pattern = values.wrap(made.getResult()),
      slots = values.wrap(made.getSlots());
  Val entries = pattern.create<SparseValuesOp>(pattern);
  Sizes given = extentsOf(entries);
  given.front() = extentOf(values.wrap(structure.back()), 0);
  values = expectShape(values, given, "the values");
  return withValues(pattern,
                    branch(
                        values.wrap(extentOf(slots, 0).eq(0)),
                        entries.getType(), [&] { return values; },
                        [&] { return indexAdd(entries, slots, values); }));
}

static Val defineToDense(SparseToDenseOp op, Definition val) {
  Val a = val(op.getA()), dense = sumToShape(a, shapeOf(a));
  if (!op.getBackground())
    return dense;
  Val stored = onesLike(valuesOf(a));
  return select(ne(sumToShape(withValues(a, stored), shapeOf(a)), 0), dense,
                broadcastTo(val(op.getBackground()), extentsOf(a)));
}

static Val defineFromDense(DenseToSparseOp op, Definition val) {
  Val x = val(op.getX());
  int64_t numAxes = SparseFormat::of(op).getNumSparseAxes();
  Sizes extents = extentsOf(x);
  Sizes merged = {product(val.builder, ArrayRef(extents).take_front(numAxes))};
  llvm::append_range(merged, llvm::drop_begin(extents, numAxes));
  Val rows = reshape(x, merged), isStored = ne(rows, 0);
  if (rows.getRank() > 1)
    isStored = ne(sum(convert(isStored, val.builder.getI64Type()),
                      llvm::to_vector(llvm::seq<int64_t>(1, rows.getRank()))),
                  0);
  Val places = findTrue(isStored), rest = places;
  SmallVector<Val> coordinates(numAxes);
  for (int64_t axis : llvm::reverse(llvm::seq<int64_t>(1, numAxes))) {
    Val extent = toInteger(val.builder, extents[axis]), before = rest / extent;
    coordinates[axis] = rest - before * extent;
    rest = before;
  }
  coordinates[0] = rest;
  return make(stack(coordinates).getValue(), gather(rows, places), shapeOf(x),
              op.getType());
}

static Val defineAdd(SparseAddOp op, Definition val) {
  Val a = val(op.getA()), shape = shapeOf(a);
  Val b = expectShape(val(op.getB()), extentsOf(a), "the second operand");
  Val total = make(concat({coordinatesOf(a), coordinatesOf(b)}, 0).getValue(),
                   concat({valuesOf(a), valuesOf(b)}, 0), shape, op.getType());
  double threshold =
      op.getThreshold() ? op.getThreshold()->convertToDouble() : 0;
  if (!(threshold > 0))
    return total;
  // An entry with dense axes is kept if any of its elements reaches the
  // threshold.
  Val values = valuesOf(total);
  Val stays =
      convert(~(convert(abs(values), val.builder.getF64Type()) < threshold),
              val.builder.getI64Type());
  Val kept = findTrue(ne(
      sum(stays, llvm::to_vector(llvm::seq<int64_t>(1, values.getRank()))), 0));
  return make(gather(coordinatesOf(total), kept).getValue(),
              gather(values, kept), shape, op.getType());
}

static Val defineTranspose(SparseTransposeOp op, Definition val) {
  Val a = val(op.getA()), swapped = a.create<ReverseOp>(coordinatesOf(a), 1);
  return make(swapped.getValue(), valuesOf(a),
              makeShape(val.builder, {extentOf(a, 1), extentOf(a, 0)}),
              op.getType());
}

/// The matrix `a` in the format of `like`.
static Val convertFormat(Val a, Type like) {
  auto type =
      cast<RankedTensorType>(a.getType())
          .cloneWithEncoding(cast<RankedTensorType>(like).getEncoding());
  return type == a.getType()
             ? a
             : make(coordinatesOf(a).getValue(), valuesOf(a), shapeOf(a), type);
}

static Val defineProduct(SparseProductOp op, Definition val) {
  Type csr = getSparseType(cast<RankedTensorType>(op.getType()).dropEncoding(),
                           2, /*hasRows=*/true);
  Val a = convertFormat(val(op.getA()), csr),
      b = convertFormat(val(op.getB()), csr);
  return convertFormat(
      a.create<SampledProductOp>(a.create<ProductPatternOp>(a, b), a, b),
      op.getType());
}

static Val defineReduceSum(SparseReduceSumOp op, Definition val) {
  Val a = val(op.getA());
  SmallVector<int64_t> axes = normalizeAxes(op.getAxes(), a.getRank());
  Sizes extents = extentsOf(a);
  for (int64_t axis : axes)
    extents[axis] = val.builder.getIndexAttr(1);
  Val sums = sumToShape(a, makeShape(val.builder, extents));
  for (int64_t axis : llvm::reverse(axes))
    if (!op.getKeepDims())
      sums = squeeze(sums, axis);
  return sums;
}

template <typename OpT, Val (*Combine)(Val, Val)>
static Val defineAtPattern(OpT op, Definition val) {
  Val a = val(op.getA());
  return withValues(a, Combine(valuesOf(a), sample(a, val(op.getDense()))));
}

static void attachDefinitions(MLIRContext &context) {
  attachDefinition<MakeCooOp, MakeCsrOp>(
      context, [](Operation *op, Definition val) {
        OperandRange operands = op->getOperands();
        return make(operands.drop_back(2), val(operands.drop_back().back()),
                    operands.back(), op->getResult(0).getType());
      });
  attachDefinition<SparseToDenseOp>(context, Call<defineToDense>());
  attachDefinition<DenseToSparseOp>(context, Call<defineFromDense>());
  attachDefinition<SparseAddOp>(context, Call<defineAdd>());
  attachDefinition<SparseTransposeOp>(context, Call<defineTranspose>());
  attachDefinition<SparseProductOp>(context, Call<defineProduct>());
  attachDefinition<SparseReduceSumOp>(context, Call<defineReduceSum>());
  attachDefinition<SparseDenseAddOp>(
      context, Call<defineAtPattern<SparseDenseAddOp, operator+ >>());
  attachDefinition<SparseMulOp>(
      context, Call<defineAtPattern<SparseMulOp, operator*>>());
  attachDefinition<SparseDivOp>(
      context, Call<defineAtPattern<SparseDivOp, operator/ >>());
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

static Val adjointIf(bool wanted, Val matrix) {
  return wanted ? adjoint(matrix) : matrix;
}

static void reverseSparseMatmul(SparseMatmulOp op, Pullback &pullback) {
  Val a = pullback(op.getA()), b = pullback(op.getB()),
      dout = pullback.getCotangent();
  bool adjointA = op.getAdjointA(), adjointB = op.getAdjointB();
  Val db = adjointIf(adjointB, a.create<SparseMatmulOp>(a, dout, !adjointA));
  pullback.accumulate(op.getB(), db);
  if (!pullback.isActive(a))
    return;
  if (b.getRank() == 1) {
    b = expandDims(b, 1);
    dout = expandDims(dout, 1);
  }
  pullback.accumulate(a, adjointA
                             ? a.create<SddmmOp>(a, b, dout, adjointB, true)
                             : a.create<SddmmOp>(a, dout, b, false, !adjointB));
}

/// If both factors of a product with a vector have tangents, one sum over each
/// row serves both terms.
static Value pushSparseMatmul(SparseMatmulOp op, Pushforward &pushforward) {
  Val a = pushforward(op.getA()), b = pushforward(op.getB()),
      da = pushforward(pushforward.getTangent(a)),
      db = pushforward(pushforward.getTangent(b));
  if (!da || !db || b.getRank() != 1 || op.getAdjointA())
    return nullptr;
  ImplicitLocOpBuilder &builder = pushforward.builder;
  auto getTerms = [&](Val matrix, Val vector) {
    return widen(valuesOf(matrix)) *
           sample(a,
                  widen(expectShape(vector, {extentOf(a, 1)}, "the vector")));
  };
  Val terms = getTerms(da, b),
      rows = makeShape(builder, {extentOf(a, 0), builder.getIndexAttr(1)});
  Val sums = sumToShape(withValues(a, terms + getTerms(a, db)), rows);
  return convert(squeeze(sums, 1), a.getElementType());
}

static void reverseSddmm(SddmmOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  Value a = op.getA(), b = op.getB();
  bool adjointA = op.getAdjointA(), adjointB = op.getAdjointB();
  pullback.accumulate(a, adjointIf(adjointA, dout.create<SparseMatmulOp>(
                                                 dout, b, false, !adjointB)));
  pullback.accumulate(b, adjointIf(!adjointB, dout.create<SparseMatmulOp>(
                                                  dout, a, true, adjointA)));
}

static void reverseSampledProduct(SampledProductOp op, Pullback &pullback) {
  Val a = pullback(op.getA()), b = pullback(op.getB()),
      dout = pullback.getCotangent();
  bool adjointA = op.getAdjointA(), adjointB = op.getAdjointB();
  pullback.accumulate(
      a, adjointA ? a.create<SampledProductOp>(a, b, dout, false, true)
                  : a.create<SampledProductOp>(a, dout, b, false, !adjointB));
  pullback.accumulate(
      b, adjointB ? a.create<SampledProductOp>(b, dout, a, true, false)
                  : a.create<SampledProductOp>(b, a, dout, !adjointA, false));
}

/// The values of `x @ y^H` at the pattern of `like`, or with `isHermitian`
/// those of its Hermitian part.
static Val sampleOuter(Val like, Val x, Val y, bool isHermitian) {
  auto getValues = [&](Val left, Val right) {
    return valuesOf(like.create<SddmmOp>(like, left, right, false, true));
  };
  Val values = getValues(x, y);
  return isHermitian ? 0.5 * values + 0.5 * getValues(y, x) : values;
}

static void reverseSparseSolve(SparseSolveOp op, Pullback &pullback) {
  Val a = pullback(op.getA()), x = pullback(op);
  Val db = a.create<SparseSolveOp>(a, pullback.getCotangent(), !op.getAdjoint(),
                                   op.getDefinite());
  pullback.accumulate(op.getB(), db);
  if (!pullback.isActive(a))
    return;
  if (x.getRank() == 1) {
    x = expandDims(x, 1);
    db = expandDims(db, 1);
  }
  if (op.getAdjoint())
    std::swap(x, db);
  pullback.accumulate(a,
                      withValues(a, sampleOuter(a, -db, x, op.getDefinite())));
}

/// The cotangent is the Hermitian part of `-Z @ dout @ Z`, for the whole
/// inverse `Z`. That is found a few columns at a time.
static void reverseSelectedInverse(SelectedInverseOp op, Pullback &pullback) {
  constexpr int64_t kBlock = 64;
  ImplicitLocOpBuilder &b = pullback.getBuilder();
  Val a = pullback(op.getA()), dout = pullback.getCotangent(),
      start = zerosLike(valuesOf(a));
  Index n = extentOf(a, 0);
  auto solve = [&](Val x) {
    return a.create<SparseSolveOp>(a, x, /*adjoint=*/false, /*definite=*/true);
  };
  auto addBlock = [&](Index block, ValueRange sums) -> SmallVector<Value> {
    Val shape = makeShape(b, {n, n.min(kBlock)});
    Val units = convert(
        eq(iota(shape, 0), iota(shape, 1) + toInteger(b, block * kBlock)),
        a.getElementType());
    Val columns = solve(a.create<SparseMatmulOp>(dout, solve(units)));
    return {castTo(b,
                   a.wrap(sums[0]) -
                       sampleOuter(a, columns, units, /*isHermitian=*/true),
                   start.getType())};
  };
  pullback.accumulate(
      a, withValues(a, a.wrap(buildLoop(b, Index(b, 0), n.ceilDiv(kBlock),
                                        start.getValue(), addBlock)[0])));
}

static void reverseSparseSoftmax(SparseSoftmaxOp op, Pullback &pullback) {
  Val a = pullback(op.getA()), out = widen(valuesOf(pullback(op)));
  Val dout = widen(valuesOf(pullback.getCotangent()));
  Val rows = makeShape(a.getBuilder(), {pullback.buildExtent(a, 0),
                                        a.getBuilder().getIndexAttr(1)});
  auto sumRows = [&](Val entries) {
    return sample(a, sumToShape(withValues(a, entries), rows));
  };
  Val gradient =
      correctDominantEntry(out, out * (dout - sumRows(dout * out)), sumRows);
  pullback.accumulate(a, withValues(a, convert(gradient, a.getElementType())));
}

void autodiff::attachSparseRules(MLIRContext &context) {
  attachLinearity<Linear::Moves, SparseSampleOp, SparseValuesOp, WithValuesOp>(
      context);
  attachLinearity<Linear::Jointly, SparseSumToShapeOp>(context);
  attachLinearity<Linear::Separately, SampledProductOp, SddmmOp,
                  SparseMatmulOp>(context);
  attachDefinitions(context);
  attachNoGradient<ProductPatternOp, SparsePatternOp>(context);
  attachRule<SparseValuesOp>(
      context, [](SparseValuesOp op, Pullback &pullback) {
        pullback.accumulate(op.getA(), withValues(pullback(op.getA()),
                                                  pullback.getCotangent()));
      });
  attachRule<WithValuesOp>(
      context,
      [](WithValuesOp op, Pullback &pullback) {
        pullback.accumulate(op.getValues(), valuesOf(pullback.getCotangent()));
      },
      onlyOperands<1>);
  attachRule<SparseSampleOp>(
      context,
      [](SparseSampleOp op, Pullback &pullback) {
        pullback.accumulate(op.getDense(),
                            sumToShape(pullback.getCotangent(),
                                       pullback.buildShape(op.getDense())));
      },
      onlyOperands<1>);
  attachRule<SparseSumToShapeOp>(
      context, [](SparseSumToShapeOp op, Pullback &pullback) {
        Val a = pullback(op.getA());
        pullback.accumulate(
            a, a.create<SparseSampleOp>(a, pullback.getCompactCotangent(op)));
      });
  attachRule<SparseMatmulOp>(context, Call<reverseSparseMatmul>());
  attachForwardRule<SparseMatmulOp>(context, Call<pushSparseMatmul>());
  attachRule<SddmmOp>(context, Call<reverseSddmm>(), onlyOperands<1, 2>);
  attachRule<SampledProductOp>(context, Call<reverseSampledProduct>(),
                               onlyOperands<1, 2>);
  attachRule<SparseSolveOp>(context, Call<reverseSparseSolve>());
  attachRule<SelectedInverseOp>(context, Call<reverseSelectedInverse>());
  attachRule<SparseLogdetOp>(context, [](SparseLogdetOp op,
                                         Pullback &pullback) {
    Val a = pullback(op.getA()),
        inverse = valuesOf(a.create<SelectedInverseOp>(a));
    pullback.accumulate(
        a, withValues(a, convert(pullback.getCotangent(), a.getElementType()) *
                             inverse));
  });
  attachRule<SparseSoftmaxOp>(context, Call<reverseSparseSoftmax>());
}
