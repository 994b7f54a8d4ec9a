//===- TransformOps.h - Requests in transform scripts -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_H
#define AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Transform/IR/TransformDialect.h"
#include "mlir/Dialect/Transform/Interfaces/TransformInterfaces.h"

#define GET_OP_CLASSES
#include "autodiff/TransformOps/TransformOps.h.inc"

namespace mlir::autodiff {

/// Adds `transform.autodiff.grad`, `vjp` and `jvp` to the transform dialect.
void registerTransformDialectExtension(DialectRegistry &registry);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMOPS_TRANSFORMOPS_H
