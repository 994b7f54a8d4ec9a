//===- ComplexOps.cpp - Lowers ops on the parts of complex numbers --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Complex/IR/Complex.h"

namespace mlir::autodiff::lowering {

static Scalar polar(Scalar radius, Scalar theta) {
  return makeComplex(radius * cos(theta), radius * sin(theta));
}

/// `-i log((x + i y) / sqrt(x^2 + y^2))`, as upstream defines it. Scaling both
/// operands changes nothing, and keeps their squares in range.
static Scalar complexAtan2(Scalar y, Scalar x) {
  Scalar size = maximum(abs(x), abs(y));
  auto shrink = [&](Scalar z) {
    return makeComplex(real(z) / size, imag(z) / size);
  };
  x = shrink(x);
  y = shrink(y);
  Scalar iy = makeComplex(-imag(y), real(y));
  Scalar logarithm = log((x + iy) / sqrt((x + iy) * (x - iy)));
  return makeComplex(imag(logarithm), -real(logarithm));
}

/// Upstream's expansions of these overflow or cancel in ordinary ranges.
static void addUpstreamComplexOps(LoweringTable &table) {
  table.addFormula<complex::AbsOp>(abs);
  table.addFormula<complex::Atan2Op>(complexAtan2);
  table.addFormula<complex::CosOp>(cos);
  table.addFormula<complex::ExpOp>(exp);
  table.addFormula<complex::Expm1Op>(expm1);
  table.addFormula<complex::LogOp>(log);
  table.addFormula<complex::Log1pOp>(log1p);
  table.addFormula<complex::PowOp>(pow);
  table.addFormula<complex::PowiOp>(
      [](Scalar x, Scalar n) { return pow(x, n.to(x.getType())); });
  table.addFormula<complex::RsqrtOp>(rsqrt);
  table.addFormula<complex::SignOp>(sign);
  table.addFormula<complex::SinOp>(sin);
  table.addFormula<complex::SqrtOp>(sqrt);
  table.addFormula<complex::TanOp>(tan);
  table.addFormula<complex::TanhOp>(tanh);
}

void addComplexOps(LoweringTable &table) {
  addUpstreamComplexOps(table);
  table.addFormula<ComplexOp>(makeComplex);
  table.addFormula<PolarOp>(polar);
  table.addFormula<RealOp>(real);
  table.addFormula<ImagOp>(imag);
  table.addFormula<ConjOp>(conj);
  table.addFormula<AngleOp>(angle);
}

} // namespace mlir::autodiff::lowering
