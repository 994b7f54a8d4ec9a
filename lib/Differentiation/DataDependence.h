//===- DataDependence.h - What depends on real numbers ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_DATADEPENDENCE_H
#define AUTODIFF_LIB_DIFFERENTIATION_DATADEPENDENCE_H

#include "mlir/IR/Operation.h"
#include "llvm/ADT/DenseSet.h"

namespace mlir::autodiff {

/// Whether the contents of an argument of `type` count as a program's
/// structure. Integers do. All else is *data*.
bool isStructure(Type type);

/// The values within `body` that depend on the data among its arguments, or on
/// a side effect. Extents and sparsity patterns are assumed not to.
DenseSet<Value> findData(Block &body);

/// Whether `data` decides which regions of the `scf` op run, or how often.
bool isSteeredBy(Operation *op, const DenseSet<Value> &data);

/// Whether the assumption of `findData` may be wrong for an op within `body`.
bool mayShapeDependOn(Block &body, const DenseSet<Value> &data);

/// Lets both sides run of each `scf.if` that data steers, if its results have
/// one shape either way. An `arith.select` then picks the results.
void runBothSides(Block &body);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_DATADEPENDENCE_H
