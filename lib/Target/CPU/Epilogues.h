//===- Epilogues.h - Nests that run on a product's tiles --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A nest that works on a product element by element, as a bias and an
// activation do, can run on each tile as soon as the GEMM has summed it.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_EPILOGUES_H
#define AUTODIFF_LIB_TARGET_CPU_EPILOGUES_H

#include "Tasks.h"

namespace mlir::autodiff::kernel {

struct Epilogue {
  ContractOp product;
  /// The nest must get its rows in groups of this many.
  int64_t rowStep;
};

/// Finds a product of which `nest` can be the epilogue, and keeps the product's
/// operands alive until `nest` has run. A sum over the rows, such as a bias's
/// gradient, is split into partial sums that a new nest adds up.
std::optional<Epilogue> claimProduct(NestOp nest);

/// Replaces `nest` by its product, with the nest as that one's epilogue. The
/// nest's accesses must have been flattened to one index.
void outlineEpilogue(NestOp nest, Epilogue epilogue, const TaskPlan &plan,
                     StringRef name, SymbolTable &symbols);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_EPILOGUES_H
