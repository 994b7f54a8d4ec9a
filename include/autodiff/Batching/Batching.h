//===- Batching.h - Running code for a whole batch --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_BATCHING_BATCHING_H
#define AUTODIFF_BATCHING_BATCHING_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::autodiff {

/// Builds what `body` yields for each member of a batch, stacked along a new
/// first axis. The `arguments` at the positions `over` have that axis. `body`
/// may not capture values, and the functions that it calls may hold no request.
/// Batched copies of those are added to `symbols`.
SmallVector<Value> batchBlock(SymbolTable &symbols,
                              ImplicitLocOpBuilder &builder, Block &body,
                              ValueRange arguments, ArrayRef<int64_t> over);

/// Attaches the batching rules of our ops and upstream's, when they are loaded.
void registerBatchingRules(DialectRegistry &registry);

} // namespace mlir::autodiff

#endif // AUTODIFF_BATCHING_BATCHING_H
