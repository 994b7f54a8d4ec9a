//===- Spectral.cpp - Rules of eigenvalues, SVD and QR --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"

using namespace mlir;
using namespace mlir::autodiff;

/// One number for each column, or for each row, in a form that broadcasts to
/// the matrices.
static Val perColumn(Val x) { return expandDims(x, -2); }
static Val perRow(Val x) { return expandDims(x, -1); }

static Val getWideCotangent(Pullback &pullback, Value result) {
  return widen(pullback.getCotangent(result));
}

/// `buildThen()` where `excess` is positive, and otherwise `buildElse()`.
static Val branchOnExcess(Index excess, Val like, function_ref<Val()> buildThen,
                          function_ref<Val()> buildElse) {
  if (std::optional<int64_t> known = excess.getConstant())
    return *known > 0 ? buildThen() : buildElse();
  return branch(like.wrap(excess.gt(0)), like.getType(), buildThen, buildElse);
}

/// Whether each column of `cotangent` is zero, as far as `strong_zero` lets
/// that matter. Otherwise null.
static Val findIdleColumns(Pullback &pullback, Val cotangent) {
  if (!pullback.hasStrongZero())
    return {};
  return eq(
      sum(convert(ne(cotangent, 0), cotangent.getBuilder().getI64Type()), -2),
      0);
}

static Val findIdlePairs(Val isIdle) {
  return isIdle ? perRow(isIdle) & perColumn(isIdle) : Val();
}

/// `x / y`. Where `y` is 0 the result is NaN, or 0 if `isIdle` holds. It is 0
/// wherever `isSkipped` does. Either mask may be null.
static Val divideByGaps(Val x, Val y, Val isIdle, Val isSkipped = {}) {
  Val isZero = eq(y, 0);
  if (isIdle)
    isSkipped = isSkipped ? isSkipped | (isIdle & isZero) : isIdle & isZero;
  y = convertLike(select(isZero, NAN, y), x);
  return isSkipped ? select(isSkipped, 0, x / select(isSkipped, 1, y)) : x / y;
}

/// The usual formulas hold for a function that ignores the phases of complex
/// vectors. These ops fix each phase by an anchor, so any function of theirs is
/// one that ignores the phases of unanchored vectors. This gives its cotangent,
/// from that of `vectors` and the inner products `overlaps` of each column with
/// its cotangent.
static Val releasePhases(Val vectors, Val cotangent, Val overlaps) {
  if (!vectors.isComplex())
    return cotangent;
  Val sizes = abs(stopGradient(vectors));
  // A row of padding keeps the maximum of an empty matrix defined.
  Val padded = concat(
      {sizes, zeros(sizes, extentsWith(sizes, -2,
                                       sizes.getBuilder().getIndexAttr(1)))},
      -2);
  Val bar = EighOp::kAnchorShare *
            perColumn(sizes.create<ReduceMaxOp>(padded, ArrayRef<int64_t>(-2)));
  Val isAnchor = eq(iota(shapeOf(sizes), -2),
                    perColumn(sizes.create<ArgmaxOp>(padded >= bar, -2)));
  Val turn =
      select(isAnchor,
             perColumn(imag(overlaps)) / select(isAnchor, real(vectors), 1), 0);
  return cotangent - makeComplex(turn.constant(0), turn);
}

static Val getOverlaps(Val vectors, Val cotangent) {
  return sum(conj(vectors) * cotangent, -2);
}

/// From Giles, "An extended collection of matrix derivative results" (2008).
static void reverseEigh(EighOp op, Pullback &pullback) {
  Val values = widen(pullback(op.getValues())),
      v = widen(pullback(op.getVectors())),
      dvalues = convertLike(getWideCotangent(pullback, op.getValues()), v),
      left;
  if (pullback.hasCotangent(op.getVectors())) {
    Val dv = getWideCotangent(pullback, op.getVectors());
    Val inner = adjointTimes(v, releasePhases(v, dv, getOverlaps(v, dv)));
    inner = divideByGaps(
        0.5 * (inner - adjoint(inner)), perColumn(values) - perRow(values),
        findIdlePairs(findIdleColumns(pullback, dv)), onDiagonal(v));
    left = matmul(v, withDiagonal(inner, dvalues));
  } else {
    left = v * perColumn(dvalues);
  }
  pullback.accumulate(op.getA(), convertLike(timesAdjoint(left, v), op.getA()));
}

/// From Boeddeker and others, "On the computation of complex-valued gradients
/// with application to statistically optimum beamforming" (2017).
static void reverseEig(EigOp op, Pullback &pullback) {
  Val values = pullback(op.getValues()), v = pullback(op.getVectors()),
      dvalues = pullback.getCotangent(op.getValues()), right;
  if (pullback.hasCotangent(op.getVectors())) {
    Val dv = pullback.getCotangent(op.getVectors()),
        overlaps = getOverlaps(v, dv);
    Val inner =
        adjointTimes(v, releasePhases(v, dv, overlaps) -
                            v * perColumn(convertLike(real(overlaps), v)));
    inner = divideByGaps(inner, conj(perColumn(values) - perRow(values)),
                         findIdlePairs(findIdleColumns(pullback, dv)),
                         onDiagonal(v));
    right = timesAdjoint(withDiagonal(inner, dvalues), v);
  } else {
    right = perRow(dvalues) * adjoint(v);
  }
  pullback.accumulate(
      op.getA(),
      convertLike(v.create<SolveOp>(v, right, /*adjoint=*/true), op.getA()));
}

/// From Townsend, "Differentiating the singular value decomposition" (2016),
/// and Wan and Zhang, "Automatic differentiation for complex valued SVD"
/// (2019).
static void reverseSvd(SvdOp op, Pullback &pullback) {
  Val u = widen(pullback(op.getU())), s = widen(pullback(op.getValues())),
      vh = widen(pullback(op.getVh())),
      ds = convertLike(getWideCotangent(pullback, op.getValues()), u);
  bool hasU = pullback.hasCotangent(op.getU()),
       hasV = pullback.hasCotangent(op.getVh());
  if (!hasU && !hasV)
    return pullback.accumulate(
        op.getA(), convertLike(matmul(u * perColumn(ds), vh), op.getA()));

  Val v = adjoint(vh), du = getWideCotangent(pullback, op.getU()),
      dv = adjoint(getWideCotangent(pullback, op.getVh()));
  Val isIdle = findIdleColumns(pullback, concat({du, dv}, -2));
  du = releasePhases(u, du, getOverlaps(u, du) + getOverlaps(v, dv));
  Val left = adjointTimes(u, du), right = matmul(vh, dv);
  auto getSkew = [](Val x) { return 0.5 * (x - adjoint(x)); };
  // Dividing by sums and differences apart squares no value.
  Val inner = divideByGaps(getSkew(left + right), perColumn(s) - perRow(s),
                           findIdlePairs(isIdle), onDiagonal(left)) +
              divideByGaps(getSkew(left - right), perColumn(s) + perRow(s),
                           findIdlePairs(isIdle),
                           u.isComplex() ? Val() : onDiagonal(left));
  Val rows = matmul(withDiagonal(inner, diagonal(inner) + ds), vh);

  // The longer vectors may also turn out of the space that they span.
  auto getOutside = [&](Val vectors, Val cotangent, Val inside) {
    return divideByGaps(cotangent - matmul(vectors, inside), perColumn(s),
                        isIdle ? perColumn(isIdle) : Val());
  };
  Index excess = extentOf(u, -2) - extentOf(v, -2), zero(u.getBuilder(), 0);
  if (hasV)
    rows = branchOnExcess(
        zero - excess, rows,
        [&] { return rows + adjoint(getOutside(v, dv, right)); },
        [&] { return rows; });
  Val da = matmul(u, rows);
  if (hasU || u.isComplex())
    da = branchOnExcess(
        excess, da, [&] { return da + matmul(getOutside(u, du, left), vh); },
        [&] { return da; });
  pullback.accumulate(op.getA(), convertLike(da, op.getA()));
}

/// From Roberts and Roberts, "QR and LQ decomposition matrix backpropagation
/// algorithms for square, wide, and deep matrices" (2020). The columns of a
/// wide matrix beyond its leading square are `q` times those of `r`.
static void reverseQr(QrOp op, Pullback &pullback) {
  Val q = widen(pullback(op.getQ())), r = widen(pullback(op.getR())),
      dq = getWideCotangent(pullback, op.getQ()),
      dr = triangle(getWideCotangent(pullback, op.getR()), /*isLower=*/false);
  Index zero(q.getBuilder(), 0), k = extentOf(q, -1),
                                 excess = extentOf(r, -1) - k;
  auto getSquare = [&](Val x) { return narrow(x, -1, zero, k); };
  auto getRest = [&](Val x) { return narrow(x, -1, k, excess); };
  if (!excess.is(0))
    dq = dq + matmul(q, timesAdjoint(getRest(r), getRest(dr)));
  Val m = timesAdjoint(getSquare(r), getSquare(dr)) - adjointTimes(dq, q),
      below = strictlyLower(m);
  Val hermitian =
      withDiagonal(below + adjoint(below), convertLike(real(diagonal(m)), m));
  Val da = adjoint(solveTriangle(getSquare(r), /*isLower=*/false,
                                 /*isAdjoint=*/false,
                                 adjoint(dq + matmul(q, hermitian))));
  if (!excess.is(0))
    da = concat({da, matmul(q, getRest(dr))}, -1);
  pullback.accumulate(op.getA(), convertLike(da, op.getA()));
}

//===----------------------------------------------------------------------===//
// The pseudoinverse
//===----------------------------------------------------------------------===//

namespace {
/// The decomposition that `pinv` inverts, and which of its values count.
struct Truncation {
  Truncation(PinvOp op, Val a) {
    ImplicitLocOpBuilder &b = a.getBuilder();
    auto svd = SvdOp::create(b, a);
    u = a.wrap(svd.getU());
    s = a.wrap(svd.getValues());
    vh = a.wrap(svd.getVh());
    Val size =
        convertLike(toInteger(b, extentOf(a, -1).max(extentOf(a, -2))), s);
    Val rtol =
        op.getRtol()
            ? s.constant(op.getRtol()->convertToDouble())
            : size * std::ldexp(2, -int(cast<FloatType>(s.getElementType())
                                            .getFPMantissaWidth()));
    isKept = s > rtol * slice(s, -1, 0, 1);
  }

  Val u, s, vh, isKept;
};
} // namespace

static Val definePinv(PinvOp op, Definition val) {
  auto [u, s, vh, isKept] = Truncation(op, widen(val(op.getA())));
  Val inverses = convertLike(select(isKept, 1 / s, 0), u);
  return convertLike(vh.create<MatmulOp>(vh, u * perColumn(inverses),
                                         /*adjoint_a=*/true,
                                         /*adjoint_b=*/true),
                     op);
}

/// From Golub and Pereyra, "The differentiation of pseudo-inverses and
/// nonlinear least squares problems whose variables separate" (1973). No
/// product here is larger than `a` if that is tall.
static Val reverseTallPinv(Val a, Val p, Val dp) {
  Val gram = timesAdjoint(p, p), mixed = timesAdjoint(p, dp),
      outside = adjointTimes(dp, gram);
  return outside - matmul(a, matmul(mixed, gram)) +
         adjointTimes(p, mixed - matmul(mixed, matmul(p, a)) - adjoint(mixed));
}

/// That formula takes the dropped values to be 0. If they are not, each mixes
/// further with each kept one, as the divided differences of `1 / s` and 0 say.
static Val correctForDropped(PinvOp op, Val a, Val dp) {
  auto [u, s, vh, isKept] = Truncation(op, a);
  Val isMixed = (perRow(isKept) & ~perColumn(isKept)) |
                (perColumn(isKept) & ~perRow(isKept));
  Val kept =
      select(isMixed, select(perRow(isKept), perRow(s), perColumn(s)), 1);
  Val ratio =
      select(isMixed, select(perRow(isKept), perColumn(s), perRow(s)), 0) /
      kept;
  Val inner = matmul(vh, matmul(dp, u));
  inner = (inner + convertLike(ratio, a) * adjoint(inner)) *
          convertLike(ratio / kept, a) /
          convertLike(kept * (1 - square(ratio)), a);
  return matmul(matmul(u, inner), vh);
}

static void reversePinv(PinvOp op, Pullback &pullback) {
  Val a = widen(pullback(op.getA())), p = widen(pullback(op)),
      dp = getWideCotangent(pullback, op);
  Val da = branchOnExcess(
      extentOf(a, -1) - extentOf(a, -2), a,
      [&] {
        return adjoint(reverseTallPinv(adjoint(a), adjoint(p), adjoint(dp)));
      },
      [&] { return reverseTallPinv(a, p, dp); });
  pullback.accumulate(
      op.getA(),
      convertLike(op.getRtol() ? da + correctForDropped(op, a, dp) : da,
                  op.getA()));
}

/// With `F' = callee`, the inner product of `dout` and the result is a
/// derivative of `trace(F(a))`. It is thus symmetric in `dout` and the
/// directions.
static void reverseSpectralMap(SpectralMapOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  for (auto [i, operand] : llvm::enumerate(op->getOperands())) {
    if (!pullback.isActive(operand))
      continue;
    SmallVector<Value> directions(op.getDirections());
    (i == 0 ? directions.emplace_back() : directions[i - 1]) = dout;
    pullback.accumulate(operand,
                        dout.create<SpectralMapOp>(
                            op.getA(), directions, op.getCalleeAttr(),
                            op.getStrongZero() || pullback.hasStrongZero()));
  }
}

void autodiff::attachSpectralRules(MLIRContext &context) {
  attachRule<EighOp>(context, Call<reverseEigh>());
  attachRule<EigOp>(context, Call<reverseEig>());
  attachRule<SvdOp>(context, Call<reverseSvd>());
  attachRule<QrOp>(context, Call<reverseQr>());
  attachRule<PinvOp>(context, Call<reversePinv>());
  attachDefinition<PinvOp>(context, Call<definePinv>());
  attachRule<SpectralMapOp>(context, Call<reverseSpectralMap>());
}
