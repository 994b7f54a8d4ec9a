//===- Passes.h - Conversion passes -----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CONVERSION_PASSES_H
#define AUTODIFF_CONVERSION_PASSES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::autodiff {

enum class SparseProducts : uint8_t { Scatter, Entries, Transpose, Upstream };

/// No pass uses this name. It was released, and stays for compatibility.
inline constexpr StringLiteral kSignatureAttrName = "ad_kernel.signature";

/// Gives `function` the parts of its aggregates for arguments and results. Its
/// body and its callers move to a private function. With `reversible`, sparse
/// tensors stay whole, for `SparseProducts::Upstream`.
void flattenEntry(func::FuncOp function, bool reversible = false);

/// On a module that had sparse tensors, and so may be meant for the sparsifier.
inline constexpr StringLiteral kHadSparseAttrName = "ad_kernel.had_sparse";

/// Whether any op in `root` takes a sparse tensor.
bool hasSparseTensors(Operation *root);

/// Which contractions the conversions leave as `linalg` ops, and not as nests.
enum class KeptContractions : uint8_t { None, Large, All };

#define GEN_PASS_DECL
#include "autodiff/Conversion/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "autodiff/Conversion/Passes.h.inc"

} // namespace mlir::autodiff

#endif // AUTODIFF_CONVERSION_PASSES_H
