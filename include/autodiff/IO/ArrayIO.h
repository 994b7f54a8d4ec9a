//===- ArrayIO.h - Array files and literals ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Readers convert to the element type that they are asked for, and fail if that
// loses more than rounding does.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IO_ARRAYIO_H
#define AUTODIFF_IO_ARRAYIO_H

#include "autodiff/Execution/Parameter.h"

namespace mlir::autodiff {

/// Reads the contents of a NumPy `.npy` file of any version, order and numeric
/// type.
llvm::Expected<Array> readNpy(StringRef contents,
                              AutodiffElementType elementType);

/// Writes a `.npy` file. NumPy has no `bf16`, which is written as float32.
void writeNpy(const Array &array, raw_ostream &os);

/// Writes a `.npy` file of one ASCII string.
void writeNpyText(StringRef text, raw_ostream &os);

/// Reads what `scipy.sparse.save_npz` writes for CSR, CSC and COO.
llvm::Expected<Entries> readNpz(StringRef contents,
                                AutodiffElementType elementType);

/// Writes a matrix with rows as CSR, and anything else as COO.
llvm::Error writeNpz(const Parameter &parameter, ArrayRef<Array> parts,
                     raw_ostream &os);

bool isMatrixMarket(StringRef contents);
llvm::Expected<Entries> readMatrixMarket(StringRef contents,
                                         AutodiffElementType elementType);

/// Reads a number (`2.5`, `-inf`, `true`, `1-2j`), or nested lists of numbers.
llvm::Expected<Array> parseLiteral(StringRef text,
                                   AutodiffElementType elementType);

/// Reads a literal, or else the `.npy`, `.npz` or Matrix Market file of that
/// name, as the parts of `parameter`.
llvm::Expected<std::vector<Array>> loadArgument(StringRef literalOrPath,
                                                const Parameter &parameter);

/// Fails if `directory` is plainly not one that could be made and written.
llvm::Error checkOutputDirectory(StringRef directory);

/// Writes `0.npy`, `1.npy`, ..., or `.npz` for a sparse result, in `directory`,
/// which is made if need be. On failure, the directory is left as it was.
llvm::Error saveResults(ArrayRef<Parameter> results, ArrayRef<Array> parts,
                        StringRef directory);

} // namespace mlir::autodiff

#endif // AUTODIFF_IO_ARRAYIO_H
