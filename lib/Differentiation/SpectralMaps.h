//===- SpectralMaps.h - Functions of Hermitian matrices ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SPECTRALMAPS_H
#define AUTODIFF_LIB_DIFFERENTIATION_SPECTRALMAPS_H

#include "Program.h"

namespace mlir::autodiff {

/// Replaces each `spectral_map` of `module` by `eigh` and by batches of calls
/// of its callee and that function's derivatives. Differentiating the result
/// would give NaN at repeated eigenvalues, so all requests must have been
/// expanded.
LogicalResult expandSpectralMaps(Program &program, Block &module);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SPECTRALMAPS_H
