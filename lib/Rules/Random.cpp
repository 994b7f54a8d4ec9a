//===- Random.cpp - Random numbers ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Families.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::attachRandomRules(MLIRContext &context) {
  attachDefinition<BernoulliOp>(context, [](BernoulliOp op, Definition val) {
    Val p = widen(val(op.getP()));
    Val draws =
        p.create<RandomUniformOp>(shapeOf(p), op.getKey(), p.getElementType());
    return convert(draws < p, getElementTypeOrSelf(op.getP()));
  });
}
