//===- Complex.cpp - Rules of the ops on parts of complex numbers ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "autodiff/Rules/Partials.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::partials;

void autodiff::attachComplexRules(MLIRContext &context) {
  attachPartials<ComplexOp>(context, ofComplex);
  attachPartials<RealOp>(context, ofReal);
  attachPartials<ImagOp>(context, ofImag);
  attachPartials<ConjOp>(context, ofConj);
  attachPartials<AngleOp>(context, ofAngle);
  // A real operand takes the real part of its complex product.
  attachPartials<PolarOp>(context, [](Val radius, Val theta, Val out) {
    return Partials{makeComplex(cos(theta), sin(theta)),
                    makeComplex(-imag(out), real(out))};
  });
}
