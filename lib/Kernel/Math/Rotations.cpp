//===- Rotations.cpp - Scalar parts of spectral methods -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Math/Rotations.h"

#include "autodiff/Kernel/Math/Functions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::autodiff::functions {

static bool hasDoubleParts(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return (complex ? complex.getElementType() : type).isF64();
}

double getEpsilon(Type type) {
  return hasDoubleParts(type) ? 0x1p-52 : 0x1p-23;
}

Scalar getSquare(Scalar z) { return real(z * conj(z)); }

Scalar getPivotSize(Scalar x) {
  return x.isComplex() ? abs(real(x)) + abs(imag(x)) : abs(x);
}

Scalar getLargestPart(Scalar x) {
  Scalar size = abs(real(x));
  return x.isComplex() ? maximum(size, abs(imag(x))) : size;
}

Scalar getPhase(Scalar x) { return select(getPivotSize(x) == 0, 1, sign(x)); }

Scalar divideByReal(Scalar z, Scalar x) {
  return z.isComplex() ? makeComplex(real(z) / x, imag(z) / x) : z / x;
}

Scalar getJacobiSine(Scalar x, Scalar y, Scalar coupling, Scalar tolerance) {
  double leastSquare = hasDoubleParts(x.getType()) ? 0x1p-970 : 0x1p-103;
  Scalar square = getSquare(coupling), half = (y - x) * 0.5;
  Scalar turns = square > abs(x * y) * tolerance * tolerance + leastSquare;
  Scalar root = sqrt(half * half + square), side = abs(half) + root;
  return select(
      ~turns, 0,
      divideByReal(coupling, copySign(sqrt(side * side + square), half)));
}

Scalar getBalancingFactor(Scalar rowSize, Scalar columnSize) {
  Scalar isApart = (rowSize * 0.5 > columnSize) | (columnSize * 0.5 > rowSize);
  Scalar moves = (minimum(rowSize, columnSize) > 0) & isApart;
  Scalar root = sqrt(sqrt(rowSize));
  return select(~moves, 1, root / sqrt(sqrt(columnSize)));
}

Scalar getSchurShift(Scalar a, Scalar b, Scalar c, Scalar d, Scalar residue,
                     Scalar step) {
  constexpr int64_t kPatience = 10;
  Scalar half = (a - d) * 0.5, product = b * c;
  Scalar root = sqrt(half * half + product),
         isOpposed = real(conj(half) * root) < 0;
  Scalar divisor = half + select(isOpposed, -root, root);
  Scalar nearest = d - select(getPivotSize(divisor) == 0, 0, product / divisor);
  Scalar isStuck = step.apply<arith::RemSIOp>(kPatience) == kPatience - 1;
  return select(isStuck, d + makeComplex(residue, residue), nearest);
}

} // namespace mlir::autodiff::functions
