//===- Fourier.cpp - Fourier transforms by cuFFT --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "Launches.h"
#include "autodiff/Support/Scalar.h"
#include "autodiff/Target/Host/Transfers.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// One over the root of `size`, `halfPowers` times.
static Scalar buildScale(ScalarBuilder &b, Index size, int64_t halfPowers) {
  Scalar count = Scalar(b, size.getValue()).to(b.getF64Type());
  if (halfPowers == 0)
    return count.constant(1);
  return 1 / (halfPowers == 1 ? count.apply<math::SqrtOp>() : count);
}

static Scalar scale(Scalar x, Scalar factor) {
  factor = factor.to(real(x).getType());
  return x.isComplex() ? makeComplex(real(x) * factor, imag(x) * factor)
                       : x * factor;
}

/// cuFFT's inverse real transform overwrites its input, and needs the columns
/// that are their own mirror images to be symmetric. This makes such a copy.
static Value buildSpectrum(ScalarBuilder &b, Value x, Extents shape,
                           Scalar factor) {
  Index width = b.index(shape.back());
  shape.back() = width / 2 + 1;
  Value given = buildView(b, b.getLoc(), x, shape);
  auto type = cast<MemRefType>(given.getType());
  Value copy =
      AllocOp::create(b, type, given.getDefiningOp<ViewOp>().getSizes(),
                      /*fill=*/Value(), /*device=*/true);
  buildNest(
      b, b.getLoc(), shape, /*inits=*/{}, [&](ValueRange point, ValueRange) {
        Scalar own(b, memref::LoadOp::create(b, given, point));
        Index column = b.index(point.back());
        auto average = [&]() -> Value {
          SmallVector<Value> mirrored(point);
          for (int axis : {1, 2})
            mirrored[axis] = b.index(0)
                                 .where(b.index(point[axis]).eq(0),
                                        b.index(shape[axis]) - point[axis])
                                 .getValue();
          Scalar other(b, memref::LoadOp::create(b, given, mirrored));
          return scale(own + conj(other), factor.constant(0.5));
        };
        Scalar isMirror =
            Scalar(b, column.eq(0)) | Scalar(b, (column * 2).eq(width));
        StoreOp::create(b, arith::AtomicRMWKind::assign,
                        scale({b, when(b, isMirror, average, own)}, factor),
                        copy, point);
      });
  return copy;
}

LogicalResult kernel::lowerFourier(LibraryOp op) {
  if (op.getCallee() != "autodiffRtFourier")
    return failure();
  ScalarBuilder b(op.getLoc(), op);
  SmallVector<Value> inputs = op.getInputs();
  Value x = inputs[1], out = op.getOutputs()[0];
  Extents shape = getAsOpFoldResult(ValueRange(inputs).slice(2, 4));
  bool endsReal = isOneInteger(inputs[6]) && isOneInteger(inputs[7]);
  int64_t halfPowers = *getConstantIntValue(inputs.pop_back_val());
  Scalar factor =
      buildScale(b, product(b, ArrayRef(shape).drop_front()), halfPowers);

  if (endsReal)
    inputs[1] = buildSpectrum(b, x, shape, factor);
  scf::IfOp branch = buildLibraryBranch(b, [&](Value isDone) {
    inputs.append({out, isDone});
    callRuntime(b, "autodiffRtDeviceFourier", inputs);
    if (endsReal)
      ReleaseOp::create(b, inputs[1]);
  });
  op->moveBefore(branch.elseYield());
  runOnHost(op);
  if (endsReal || !halfPowers)
    return success();
  b.setInsertionPoint(branch.thenYield());
  buildNest(b, b.getLoc(), getExtents(b, out), /*inits=*/{},
            [&](ValueRange point, ValueRange) {
              Scalar element(b, memref::LoadOp::create(b, out, point));
              StoreOp::create(b, arith::AtomicRMWKind::assign,
                              scale(element, factor), out, point);
            });
  return success();
}
