//===- FourierOps.cpp - Fourier transforms --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

/// Transforms `x`. `signal` is the shape in space or time.
template <typename Op>
static Value transform(Lowering &b, Op op, Value x, const Extents &signal,
                       bool isReal) {
  constexpr bool inverse = llvm::is_one_of<Op, IfftOp, IrfftOp>::value;
  Type given = getElementTypeOrSelf(x),
       part = isa<ComplexType>(given)
                  ? cast<ComplexType>(given).getElementType()
                  : given;
  int64_t numAxes = op.getSignalNdim();
  Extents inputs = {getLibraryType(b, part), x,
                    product(b, ArrayRef(signal).drop_back(numAxes))};
  inputs.append(3 - numAxes, b.index(1));
  inputs.append(signal.end() - numAxes, signal.end());
  int64_t halfPowers =
      op.getNorm() == FftNorm::Ortho
          ? 1
          : 2 * ((op.getNorm() == FftNorm::Backward) == inverse);
  inputs.append({b.index(isReal), b.index(inverse), b.index(halfPowers)});
  return b.callLibrary(
      "autodiffRtFourier", inputs,
      {{b.getResultShape(),
        isReal && inverse ? part : ComplexType::get(part)}})[0];
}

template <typename Op>
static Value lowerComplex(Lowering &b, Op op) {
  return transform(b, op, op.getX(), b.getResultShape(), /*isReal=*/false);
}

static Value lowerRfft(Lowering &b, RfftOp op) {
  Value x = op.getOnesided() ? op.getX()
                             : b.convert(op.getX(), b.getResultElementType());
  return transform(b, op, x, b.getExtents(x), /*isReal=*/op.getOnesided());
}

static Value lowerIrfft(Lowering &b, IrfftOp op) {
  return b.convert(transform(b, op, op.getX(), b.getResultShape(),
                             /*isReal=*/op.getOnesided()),
                   b.getResultElementType());
}

void addFourierOps(LoweringTable &table) {
  table.add(lowerComplex<FftOp>);
  table.add(lowerComplex<IfftOp>);
  table.add(lowerRfft);
  table.add(lowerIrfft);
}

} // namespace mlir::autodiff::lowering
