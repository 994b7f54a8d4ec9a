//===- Factorization.cpp - Rules of factorizations and solves -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The rules of solves and determinants are from Giles, "An extended collection
// of matrix derivative results" (2008).
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/Rules/Partials.h"
#include "autodiff/Utils/Regions.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr bool kLower = true, kUpper = false, kAdjoint = true,
                      kPlain = false;

/// From Murray, "Differentiation of the Cholesky decomposition".
static Val defineCholeskyCotangent(CholeskyCotangentOp op, Definition val) {
  auto getLower = [&](Val x) {
    return triangle(op.getUpper() ? adjoint(widen(x)) : widen(x), kLower);
  };
  Val factor = val(op.getFactor()), l = getLower(factor);
  Val product = adjointTimes(
      l, getLower(expectShape(val(op.getDfactor()), extentsOf(factor),
                              "the shape of the factor")));
  Val half = withDiagonal(triangle(product, kLower), 0.5 * diagonal(product));
  Val whole = solveTriangle(l, kLower, kAdjoint,
                            adjoint(solveTriangle(l, kLower, kAdjoint, half)));
  return convertLike(0.5 * (whole + adjoint(whole)), op);
}

static void reverseCholesky(CholeskyOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  pullback.accumulate(
      op.getA(), dout.create<CholeskyCotangentOp>(op, dout, op.getUpper()));
}

/// The tangent of a block of columns of the factor `l`, from its diagonal down.
/// `rest` is the tangent of that part of the matrix, less what the earlier
/// columns explain.
static Val pushCholeskyColumns(Val l, Val rest) {
  Index zero(l.getBuilder(), 0), width = extentOf(l, -1);
  Val corner = narrow(l, -2, zero, width);
  Val solved = solveTriangle(corner, kLower, kPlain, adjoint(rest));
  Val both = solveTriangle(corner, kLower, kPlain,
                           adjoint(narrow(solved, -1, zero, width)));
  return adjoint(solved) - timesAdjoint(l, withDiagonal(triangle(both, kLower),
                                                        0.5 * diagonal(both)));
}

/// Differentiates the blocked factorization, which takes a sixth of the
/// arithmetic that the formula for the whole matrix does.
static Value pushCholesky(CholeskyOp op, Pushforward &pushforward) {
  constexpr int64_t kBlock = 64;
  ImplicitLocOpBuilder &b = pushforward.builder;
  Val l = widen(pushforward(op)),
      da = widen(pushforward(pushforward.getTangent(op.getA())));
  l = op.getUpper() ? adjoint(l) : l;
  Index zero(b, 0), size = extentOf(l, -1);
  auto pushBlock = [&](Index trip, ValueRange state) -> SmallVector<Value> {
    Index done = trip * kBlock, left = size - done, width = left.min(kBlock);
    auto getPart = [&](Val x, Index numRows, Index first, Index numColumns) {
      return narrow(narrow(x, -2, done, numRows), -1, first, numColumns);
    };
    Val dl = pushforward(state.front());
    Val rest = 0.5 * (getPart(da, left, done, width) +
                      adjoint(getPart(da, width, done, left))) -
               timesAdjoint(getPart(dl, left, zero, done),
                            getPart(l, width, zero, done)) -
               timesAdjoint(getPart(l, left, zero, done),
                            getPart(dl, width, zero, done));
    Val block = pushCholeskyColumns(getPart(l, left, done, width), rest);
    Sizes offsets(l.getRank(), zero), strides(l.getRank(), b.getIndexAttr(1));
    offsets.back() = offsets.end()[-2] = done;
    return {tensor::InsertSliceOp::create(b, block, dl, offsets,
                                          extentsOf(block), strides)};
  };
  Val dl = size.getConstant().value_or(INT64_MAX) <= kBlock
               ? pushCholeskyColumns(l, 0.5 * (da + adjoint(da)))
               : pushforward(buildLoop(b, zero, size.ceilDiv(kBlock),
                                       zerosLike(l).getValue(), pushBlock)[0]);
  dl = triangle(dl, kLower);
  return convertLike(op.getUpper() ? adjoint(dl) : dl, op);
}

/// Accumulates `db`, the cotangent of `b` in a linear solve, and returns the
/// cotangent of `a` as a full matrix.
template <typename OpT>
static Val reverseSystem(OpT op, Pullback &pullback, Val db) {
  pullback.accumulateSummed(op.getB(), db);
  Val x = pullback(op);
  return op.getAdjoint() ? timesAdjointFor(op.getA(), -x, db, pullback)
                         : timesAdjointFor(op.getA(), -db, x, pullback);
}

static void reverseSolve(SolveOp op, Pullback &pullback) {
  Val a = pullback(op.getA());
  pullback.accumulate(
      a, reverseSystem(
             op, pullback,
             a.create<SolveOp>(a, pullback.getCotangent(), !op.getAdjoint())));
}

static void reverseTriangularSolve(TriangularSolveOp op, Pullback &pullback) {
  Val a = pullback(op.getA()),
      db = solveTriangle(a, op.getLower(), !op.getAdjoint(),
                         pullback.getCotangent());
  pullback.accumulate(a,
                      triangle(reverseSystem(op, pullback, db), op.getLower()));
}

static void reverseTridiagonalSolve(TridiagonalSolveOp op, Pullback &pullback) {
  auto mirror = [&](Value diagonal, bool isForward) {
    return shift(conj(pullback(diagonal)), -1, isForward);
  };
  Val x = conj(pullback(op));
  Val db = x.create<TridiagonalSolveOp>(
      mirror(op.getLower(), false), conj(pullback(op.getMain())),
      mirror(op.getUpper(), true), pullback.getCotangent());
  pullback.accumulateSummed(op.getB(), db);
  pullback.accumulateSummed(op.getMain(), -sum(db * x, -1));
  pullback.accumulateSummed(op.getUpper(),
                            -sum(db * shift(x, -2, /*isForward=*/false), -1));
  pullback.accumulateSummed(op.getLower(),
                            -sum(db * shift(x, -2, /*isForward=*/true), -1));
}

static Val solveWithFactor(Val factor, bool isUpper, Val b) {
  return solveTriangle(factor, !isUpper, !isUpper,
                       solveTriangle(factor, !isUpper, isUpper, b));
}

//===----------------------------------------------------------------------===//
// Least squares
//===----------------------------------------------------------------------===//

static void reverseQrReduce(QrReduceOp op, Pullback &pullback) {
  auto get = [&](Value x) { return widen(pullback(x)); };
  Val a = get(op.getA()), r = get(op.getR());
  Val w =
      solveTriangle(r, kUpper, kPlain, get(pullback.getCotangent(op.getC())));
  Val dr = triangle(get(pullback.getCotangent(op.getR())) -
                        timesAdjoint(get(op.getC()), w),
                    kUpper);
  Val dgram = r.create<CholeskyCotangentOp>(r, dr, /*upper=*/true);
  pullback.accumulateSummed(op.getB(), convertLike(matmul(a, w), op.getB()));
  pullback.accumulateSummed(
      op.getA(),
      convertLike(timesAdjoint(get(op.getB()), w) + 2 * matmul(a, dgram),
                  op.getA()));
  pullback.accumulate(
      op.getL2(),
      convertLike(a.create<ReduceSumOp>(diagonal(dgram)), op.getL2()));
}

/// Computes `solve(b)` for the matrices `a`. If one matrix serves a whole batch
/// of `b`, the right-hand sides are concatenated as columns, so that the matrix
/// is factored only once.
static Val solveSideBySide(Val a, Val b, function_ref<Val(Val)> solve) {
  ImplicitLocOpBuilder &builder = a.getBuilder();
  auto getBatch = [](Val x) {
    return Sizes(ArrayRef(extentsOf(x)).drop_back(2));
  };
  Sizes own = getBatch(a), batch = getBatch(b);
  Index numMatrices = autodiff::product(builder, own),
        numMembers = autodiff::product(builder, batch), one(builder, 1);
  if (numMembers.is(1) || numMatrices.getConstant().value_or(1) != 1)
    return solve(b);

  // Whether the matrix is shared may be known only at run time. If it is not,
  // each member of the batch is a group of its own, and the reshapes move
  // nothing.
  Value isShared = numMatrices.eq(1);
  Index numGroups = one.where(isShared, numMembers),
        groupSize = numMembers.where(isShared, 1);
  Index rows = extentOf(b, -2), columns = extentOf(b, -1);
  Sizes shape =
      llvm::map_to_vector(batch, [&](OpFoldResult extent) -> OpFoldResult {
        return one.where(isShared, extent);
      });
  shape.append({rows, groupSize * columns});
  Val x =
      solve(reshape(transpose(reshape(b, {numGroups, groupSize, rows, columns}),
                              {0, 2, 1, 3}),
                    shape));

  Sizes solved = getBatch(x);
  Index unknowns = extentOf(x, -2);
  x = transpose(reshape(x, {autodiff::product(builder, solved), unknowns,
                            groupSize, columns}),
                {0, 2, 1, 3});
  for (auto [extent, member] :
       llvm::zip(llvm::reverse(solved), llvm::reverse(batch)))
    extent = Index(builder, member).where(isShared, extent);
  solved.append({unknowns, columns});
  return reshape(x, solved);
}

/// With fewer rows than columns, `r` alone gives the minimum-norm solution as
/// accurately as `q` would (Demmel and Higham, "Improved error bounds for
/// underdetermined system solvers").
static Val solveLeastSquares(Val a, Val b, Val l2) {
  ImplicitLocOpBuilder &builder = a.getBuilder();
  auto solveTall = [&] {
    auto reduced = QrReduceOp::create(builder, a, b, l2);
    return solveTriangle(a.wrap(reduced.getR()), kUpper, kPlain,
                         a.wrap(reduced.getC()));
  };
  auto solveWide = [&] {
    Val none = zeros(a, {extentOf(a, -1), builder.getIndexAttr(0)});
    Val r = a.wrap(QrReduceOp::create(builder, adjoint(a), none, l2).getR());
    return adjointTimes(a, solveWithFactor(r, /*isUpper=*/true, b));
  };
  Index excess = extentOf(a, -2) - extentOf(a, -1);
  if (std::optional<int64_t> known = excess.getConstant())
    return *known >= 0 ? solveTall() : solveWide();
  SmallVector<int64_t> shape(std::max(a.getRank(), b.getRank()),
                             ShapedType::kDynamic);
  return branch(a.wrap(excess.ge(0)),
                RankedTensorType::get(shape, a.getElementType()), solveTall,
                solveWide);
}

static Val defineLstsq(LstsqOp op, Definition val) {
  Val a = widen(val(op.getA())), l2 = widen(val(op.getL2()));
  return convertLike(
      solveSideBySide(a, widen(val(op.getB())),
                      [&](Val b) { return solveLeastSquares(a, b, l2); }),
      op);
}

//===----------------------------------------------------------------------===//
// Determinants and LU
//===----------------------------------------------------------------------===//

static void reverseSlogdet(SlogdetOp op, Pullback &pullback) {
  Val a = pullback(op.getA()),
      weight = pullback.getCotangent(op.getLogarithm());
  if (a.isComplex())
    weight = makeComplex(weight, imag(pullback.getCotangent(op.getSign()) *
                                      conj(pullback(op.getSign()))));
  else if (!pullback.hasCotangent(op.getLogarithm()))
    return;
  pullback.accumulate(a,
                      perMatrix(weight) * a.create<SolveOp>(a, identityLike(a),
                                                            /*adjoint=*/true));
}

/// A row of cofactors is linear in each other row of the matrix, and the
/// Hessian of the determinant is symmetric. So the rule substitutes each row of
/// `dout` in turn for that row of `a`, and sums the resulting cofactors of the
/// other rows.
static void reverseCofactors(CofactorsOp op, Pullback &pullback) {
  Val a = conj(pullback(op.getA())), isOwn = expandDims(onDiagonal(a), -1);
  Val turns =
      select(isOwn, expandDims(pullback.getCotangent(), -3), expandDims(a, -3));
  pullback.accumulate(op.getA(),
                      sum(select(isOwn, 0, a.create<CofactorsOp>(turns)), -3));
}

namespace {
/// Matrices cut into blocks after `k` rows and columns, where `k` is the lesser
/// of their extents. Either `right` or `below` is empty, and so is the fourth
/// block.
struct Blocks {
  static Blocks of(Val a) {
    Index zero(a.getBuilder(), 0), rows = extentOf(a, -2),
                                   columns = extentOf(a, -1),
                                   k = rows.min(columns);
    Val top = narrow(a, -2, zero, k);
    return {narrow(top, -1, zero, k), narrow(top, -1, k, columns - k),
            narrow(narrow(a, -2, k, rows - k), -1, zero, k)};
  }

  Val join() const {
    Val rest = zeros(below, extentsWith(below, -1, extentOf(right, -1)));
    return concat({concat({corner, right}, -1), concat({below, rest}, -1)}, -2);
  }

  Val corner, right, below;
};
} // namespace

/// After de Hoog, Anderssen and Lukas, "Differentiation of matrix functionals
/// using triangular factorization" (2011).
static void reverseLu(LuOp op, Pullback &pullback) {
  Blocks out = Blocks::of(widen(pullback(op.getPacked()))),
         dout = Blocks::of(widen(pullback.getCotangent()));
  Val l = withDiagonal(triangle(out.corner, kLower),
                       onesLike(diagonal(out.corner))),
      u = triangle(out.corner, kUpper);
  Val middle = strictlyLower(adjointTimes(l, strictlyLower(dout.corner)) -
                             timesAdjoint(dout.right, out.right)) +
               triangle(timesAdjoint(triangle(dout.corner, kUpper), u) -
                            adjointTimes(out.below, dout.below),
                        kUpper);
  auto overL = [&](Val x) { return solveTriangle(l, kLower, kAdjoint, x); };
  auto overU = [&](Val x) {
    return adjoint(solveTriangle(u, kUpper, kPlain, adjoint(x)));
  };
  Val permuted =
      Blocks{overU(overL(middle)), overL(dout.right), overU(dout.below)}.join();
  Val rows = permuted.create<LuPermutationOp>(op.getPacked(), op.getPivots());
  Val da = permuted.create<TakeAlongAxisOp>(
      permuted, broadcastTo(expandDims(rows, -1), extentsOf(permuted)), -2);
  pullback.accumulate(op.getA(), convertLike(da, op.getA()));
}

static void reverseLuUnpack(LuUnpackOp op, Pullback &pullback) {
  Blocks dl = Blocks::of(pullback.getCotangent(op.getL())),
         du = Blocks::of(pullback.getCotangent(op.getU()));
  pullback.accumulate(op.getPacked(), Blocks{strictlyLower(dl.corner) +
                                                 triangle(du.corner, kUpper),
                                             du.right, dl.below}
                                          .join());
}

void autodiff::attachFactorizationRules(MLIRContext &context) {
  attachRule<CholeskyOp>(context, Call<reverseCholesky>());
  attachForwardRule<CholeskyOp>(context, Call<pushCholesky>());
  attachRule<SolveOp>(context, Call<reverseSolve>());
  attachRule<TriangularSolveOp>(context, Call<reverseTriangularSolve>());
  attachRule<TridiagonalSolveOp>(context, Call<reverseTridiagonalSolve>());
  attachRule<QrReduceOp>(context, Call<reverseQrReduce>());
  attachRule<SlogdetOp>(context, Call<reverseSlogdet>());
  attachRule<CofactorsOp>(context, Call<reverseCofactors>());
  attachRule<LuOp>(context, Call<reverseLu>());
  attachRule<LuUnpackOp>(context, Call<reverseLuUnpack>());
  attachRule<DetOp>(context, [](DetOp op, Pullback &pullback) {
    Val a = pullback(op.getA());
    pullback.accumulate(a, perMatrix(pullback.getCotangent()) *
                               conj(a.create<CofactorsOp>(a)));
  });

  attachDefinition<CholeskyCotangentOp>(context,
                                        Call<defineCholeskyCotangent>());
  attachDefinition<LstsqOp>(context, Call<defineLstsq>());
  attachDefinition<InverseOp>(context, [](InverseOp op, Definition val) {
    Val a = val(op.getA());
    return a.create<SolveOp>(a, identityLike(a));
  });
  attachDefinition<CholeskySolveOp>(context, [](CholeskySolveOp op,
                                                Definition val) {
    return convertLike(solveWithFactor(widen(val(op.getFactor())),
                                       op.getUpper(), widen(val(op.getB()))),
                       op);
  });
  attachDefinition<CholeskyInverseOp>(
      context, [](CholeskyInverseOp op, Definition val) {
        Val factor = widen(val(op.getFactor()));
        return convertLike(
            solveWithFactor(factor, op.getUpper(), identityLike(factor)), op);
      });
}
