//===- Signature.h - A request in terms of values ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SIGNATURE_H
#define AUTODIFF_LIB_DIFFERENTIATION_SIGNATURE_H

#include "Sweep.h"

namespace mlir::autodiff {

/// Relates the operands and results of a request to those of the function that
/// is really differentiated. That is a raised copy if the callee has buffers,
/// vectors or anything else to raise.
class DerivativeSignature {
public:
  /// The callee's results at the positions `seeded` get cotangents or tangents.
  static FailureOr<DerivativeSignature>
  get(Program &program, FunctionOpInterface callee, ArrayRef<int64_t> wrt,
      ArrayRef<unsigned> seeded, Location loc);

  const RaisedFunction &getRaised() const { return raised; }
  /// The results of the raised function that get cotangents or tangents: the
  /// seeded ones, and then the written buffers that have shadows.
  ArrayRef<unsigned> getOutputs() const { return outputs; }
  size_t getNumShadows() const;
  /// What an error calls the cotangent of `output`.
  std::string describeCotangent(unsigned output) const;

  /// The cotangents of the outputs. `given` has those of the seeded results,
  /// and then the shadows.
  SmallVector<Value> readCotangents(ImplicitLocOpBuilder &b,
                                    ValueRange given) const;
  /// Stores the gradients of buffers in the `shadows`, and returns the others.
  SmallVector<Value> writeGradients(ImplicitLocOpBuilder &b,
                                    ValueRange gradients,
                                    ValueRange shadows) const;

  /// The tangent of each entry of `wrt`. `given` ends with the shadows.
  SmallVector<Value> readTangents(ImplicitLocOpBuilder &b,
                                  ValueRange given) const;
  /// Stores the tangents of the outputs that are buffers, and returns the
  /// others.
  SmallVector<Value> writeTangents(ImplicitLocOpBuilder &b, ValueRange tangents,
                                   ValueRange shadows) const;

  /// Reports an error if `body`, which computes the raised function, lets an
  /// active value leave through memory that has no shadow.
  LogicalResult checkMemory(const Request &request, Block &body) const;

private:
  DerivativeSignature(FunctionOpInterface callee, ArrayRef<int64_t> wrt)
      : callee(callee), wrt(wrt) {}

  Type getArgumentType(int64_t position) const {
    return callee.getArgumentTypes()[position];
  }
  bool isWritten(int64_t position) const {
    return llvm::is_contained(raised.written, position);
  }

  mutable FunctionOpInterface callee;
  SmallVector<int64_t> wrt;
  RaisedFunction raised;
  SmallVector<unsigned> outputs;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SIGNATURE_H
