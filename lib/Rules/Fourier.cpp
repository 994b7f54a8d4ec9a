//===- Fourier.cpp - Rules of Fourier transforms --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The adjoint of a transform is the transform in the other direction, with the
// same scale.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"

using namespace mlir;
using namespace mlir::autodiff;

static FftNorm opposite(FftNorm norm) {
  if (norm == FftNorm::Ortho)
    return norm;
  return norm == FftNorm::Forward ? FftNorm::Backward : FftNorm::Forward;
}

/// Multiplies by `factor` each entry of a one-sided spectrum that also stands
/// for its conjugate mirror image.
static Val scalePairs(Val spectrum, Index length, double factor) {
  ImplicitLocOpBuilder &builder = spectrum.getBuilder();
  Val k = range(builder, extentOf(spectrum, -1)), re = real(spectrum);
  Val scale = select(eq(k, 0) | eq(k + k, toInteger(builder, length)),
                     re.constant(1), factor);
  return makeComplex(re * scale, imag(spectrum) * scale);
}

template <typename OpT, typename Adjoint>
static void reverseComplex(OpT op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  pullback.accumulate(op.getX(), dout.create<Adjoint>(dout, op.getSignalNdim(),
                                                      opposite(op.getNorm())));
}

static void reverseRfft(RfftOp op, Pullback &pullback) {
  Index length(pullback.getBuilder(),
               pullback.buildExtent(op.getX(), getRank(op.getX()) - 1));
  Val dout = op.getOnesided() ? scalePairs(pullback.getCotangent(), length, 0.5)
                              : pullback.getCotangent();
  pullback.accumulate(op.getX(), dout.create<IrfftOp>(dout, length.getValue(),
                                                      op.getSignalNdim(),
                                                      opposite(op.getNorm()),
                                                      op.getOnesided()));
}

static void reverseIrfft(IrfftOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent(),
      dx = dout.create<RfftOp>(dout, op.getSignalNdim(), opposite(op.getNorm()),
                               op.getOnesided());
  pullback.accumulate(
      op.getX(), op.getOnesided() ? scalePairs(dx, extentOf(dout, -1), 2) : dx);
}

void autodiff::attachFourierRules(MLIRContext &context) {
  attachLinearity<Linear::Jointly, FftOp, IfftOp, IrfftOp, RfftOp>(context);
  attachRule<FftOp>(context, Call<reverseComplex<FftOp, IfftOp>>());
  attachRule<IfftOp>(context, Call<reverseComplex<IfftOp, FftOp>>());
  attachRule<RfftOp>(context, Call<reverseRfft>());
  attachRule<IrfftOp>(context, Call<reverseIrfft>());
}
