//===- SpectralMaps.cpp - Functions of Hermitian matrices -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The derivatives of `V f(L) V^H` are sums of the divided differences of `f` at
// the eigenvalues (Daleckii and Krein; see Bhatia, "Matrix Analysis", section
// V.3). Those stay finite where eigenvalues meet, unlike the derivative of `V`.
//
//===----------------------------------------------------------------------===//

#include "SpectralMaps.h"

#include "Requests.h"
#include "autodiff/IR/Inference.h"
#include "autodiff/Utils/Regions.h"
#include "autodiff/Utils/Tensors.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
class SpectralExpansion {
public:
  SpectralExpansion(Program &program, SpectralMapOp op)
      : program(program), op(op), b(op.getLoc(), op),
        scalarType(cast<FloatType>(getRealType(getElementTypeOrSelf(op)))) {}

  LogicalResult run();

private:
  Val evaluate(size_t order, Val x);
  Val divideDifferences(size_t order, Val lower);
  Val buildDerivative();

  Program &program;
  SpectralMapOp op;
  ImplicitLocOpBuilder b;
  FloatType scalarType;
  /// The callee, and then its derivatives.
  SmallVector<FunctionOpInterface> functions;
  SmallVector<std::pair<VmapOp, FunctionOpInterface>> requests;
  Val values, vectors;
};
} // namespace

/// A derivative of the callee at each element of `x`.
Val SpectralExpansion::evaluate(size_t order, Val x) {
  auto request = VmapOp::create(b, functions[order],
                                flatten(convert(x, scalarType)).getValue(),
                                ArrayRef<int64_t>(int64_t(0)));
  requests.push_back({request, functions[order]});
  return reshape(widen(x.wrap(request.getResult(0))), extentsOf(x));
}

/// The divided differences of `order` at all tuples of eigenvalues, from those
/// of the order before.
///
/// The quotient of differences cancels where the points are close. A divided
/// difference is also a mean of a derivative over the points' simplex, which a
/// rule like Simpson's finds accurately just there. What is close depends on
/// the function, so the mean is taken wherever the quotient confirms it to
/// within its own rounding error. It thus never hides a jump or a kink.
Val SpectralExpansion::divideDifferences(size_t order, Val lower) {
  Index n = extentOf(values, -1);
  Val shape = makeShape(b, Sizes(order + 1, n));
  // The eigenvalues ascend, so sorting a tuple's positions sorts its points.
  SmallVector<Val> positions;
  for (size_t axis : llvm::seq(order + 1)) {
    Val next = iota(shape, static_cast<int64_t>(axis));
    for (Val &earlier : positions)
      next = next.create<MaximumOp>(
          std::exchange(earlier, next.create<MinimumOp>(earlier, next)), next);
    positions.push_back(next);
  }
  Sizes merged = extentsOf(values);
  merged.back() = product(b, Sizes(order, n));
  auto readLower = [&](ArrayRef<Val> tuple) {
    Val place = tuple.front();
    for (Val position : tuple.drop_front())
      place = place * toInteger(b, n) + position;
    return gather(reshape(lower, merged), place, -1);
  };
  Val low = readLower(ArrayRef(positions).drop_back()),
      high = readLower(ArrayRef(positions).drop_front());

  auto count = static_cast<double>(order + 1);
  Val slopes = evaluate(order, values),
      first = gather(values, positions.front(), -1),
      last = gather(values, positions.back(), -1), offsets = values.constant(0),
      corners = offsets;
  for (Val position : positions) {
    offsets = offsets + (gather(values, position, -1) - first);
    corners = corners + gather(slopes, position, -1) / count;
  }
  Val centre = evaluate(order, first + offsets / count);
  Val mean = (corners / (count + 1) + centre * (count / (count + 1))) /
             std::tgamma(count);

  // The callee may also round its argument. If the mean has converged, even the
  // error of a sum such as `1 + x` is allowed for.
  double epsilon =
      std::ldexp(2, -static_cast<int>(scalarType.getFPMantissaWidth()));
  Val hasConverged = abs(corners - centre) < std::sqrt(epsilon) * abs(centre);
  Val reach =
      abs(first) + abs(last) + convert(hasConverged, first.getElementType());
  Val noise = 4 * epsilon * abs(low) + 4 * epsilon * abs(high) +
              4 * epsilon * abs(mean) * reach;
  Val gap = last - first, change = high - low;
  return select(eq(gap, 0) |
                    (isFinite(mean) & (abs(mean * gap - change) <= noise)),
                mean, change / gap);
}

/// The derivative in the basis of the eigenvectors. Its entry `(i, j)` is a sum
/// over the orders of the directions and over the paths from `i` to `j`. A term
/// is the divided difference at the path's eigenvalues, times one direction's
/// entry for each step.
Val SpectralExpansion::buildDerivative() {
  size_t order = op.getDirections().size();
  Val differences = evaluate(0, values);
  for (size_t k : llvm::seq<size_t>(1, order + 1))
    differences = divideDifferences(k, differences);

  SmallVector<Val> directions;
  for (Value given : op.getDirections()) {
    Val direction =
        expectShape(widen({b, given}), extentsOf(vectors), "a direction");
    direction = vectors.create<MatmulOp>(
        vectors, vectors.create<MatmulOp>(direction, vectors),
        /*adjoint_a=*/true);
    directions.push_back(0.5 * direction + 0.5 * adjoint(direction));
  }
  Val paths;
  SmallVector<size_t> permutation = llvm::to_vector(llvm::seq(order));
  do {
    Val term;
    for (auto [step, which] : llvm::enumerate(permutation)) {
      Val factor = directions[which];
      for (size_t other : llvm::seq(order - 1))
        factor = expandDims(factor, other < step ? -3 : -1);
      term = term ? term * factor : factor;
    }
    paths = paths ? paths + term : term;
  } while (std::next_permutation(permutation.begin(), permutation.end()));
  Val terms = convert(differences, vectors.getElementType()) * paths;
  return order == 1 ? terms
                    : sum(terms, llvm::to_vector(llvm::seq<int64_t>(
                                     -static_cast<int64_t>(order), -1)));
}

LogicalResult SpectralExpansion::run() {
  if (failed(verifyRanks(op)))
    return failure();
  functions = {
      program.getSymbols().lookup<FunctionOpInterface>(op.getCallee())};
  while (functions.size() <= op.getDirections().size()) {
    FunctionOpInterface last = functions.back();
    functions.push_back(program.build(
        last, "_slope", last.getArgumentTypes(),
        [&](ImplicitLocOpBuilder &inside, ValueRange x) -> SmallVector<Value> {
          inside.setLoc(op.getLoc());
          return {GradOp::create(inside, last, x, ArrayRef<int64_t>(int64_t(0)),
                                 op.getStrongZero())
                      .getResult(1)};
        }));
  }
  if (failed(program.expandReached(functions.back(), op.getLoc())))
    return failure();

  auto eigh = EighOp::create(b, widen({b, op.getA()}));
  values = {b, eigh.getValues()};
  vectors = {b, eigh.getVectors()};
  Val left = op.getDirections().empty()
                 ? vectors * expandDims(convert(evaluate(0, values),
                                                vectors.getElementType()),
                                        -2)
                 : vectors.create<MatmulOp>(vectors, buildDerivative());
  Val result = left.create<MatmulOp>(left, vectors, /*adjoint_a=*/false,
                                     /*adjoint_b=*/true);
  op.replaceAllUsesWith(
      castTo(b, convert(result, getElementTypeOrSelf(op)), op.getType()));
  op.erase();
  for (auto [request, function] : requests)
    if (failed(expandRequest(program, request, function)))
      return failure();
  return success();
}

LogicalResult autodiff::expandSpectralMaps(Program &program, Block &module) {
  // A callee may have such ops too. They wait until it has been differentiated.
  while (true) {
    SmallVector<SpectralMapOp> ops;
    module.walk([&](SpectralMapOp op) { ops.push_back(op); });
    if (ops.empty())
      return success();
    DenseSet<Operation *> callees;
    for (SpectralMapOp op : ops) {
      for (func::FuncOp function : program.findReached(op)) {
        if (function->isAncestor(op))
          return op.emitOpError("is reached from its own callee");
        callees.insert(function);
      }
    }
    for (SpectralMapOp op : ops)
      if (!callees.contains(module.findAncestorOpInBlock(*op)) &&
          failed(SpectralExpansion(program, op).run()))
        return failure();
  }
}
