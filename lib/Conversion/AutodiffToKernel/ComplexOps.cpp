//===- ComplexOps.cpp - Lowers ops on the parts of complex numbers --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Functions.h"
#include "Lowering.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

static Scalar polar(Scalar radius, Scalar theta) {
  return makeComplex(radius * cos(theta), radius * sin(theta));
}

void addComplexOps(LoweringTable &table) {
  table.addFormula<ComplexOp>(makeComplex);
  table.addFormula<PolarOp>(polar);
  table.addFormula<RealOp>(real);
  table.addFormula<ImagOp>(imag);
  table.addFormula<ConjOp>(conj);
  table.addFormula<AngleOp>(angle);
}

} // namespace mlir::autodiff::lowering
