//===- Epilogue.h - Work on the tiles of a product --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CONTRACTION_EPILOGUE_H
#define AUTODIFF_LIB_RUNTIME_CONTRACTION_EPILOGUE_H

#include "Plan.h"
#include "autodiff/Runtime/Support.h"

namespace autodiff::runtime {

/// The epilogue of one call of `autodiffRtContractAndFinish`.
class Epilogue {
public:
  using Function = void (*)(const AutodiffEpilogue *, int64_t, int64_t, int64_t,
                            int64_t);

  Epilogue(Function function, const AutodiffEpilogue &closure, const char *c)
      : function(function), closure(closure), origin(c) {}

  /// Leaves the work to the GEMM, if its bands are tiles of the matrix.
  void attach(Contraction &contraction, const Plan &plan);
  /// A GEMM must cut its rows at multiples of this.
  int64_t getRowStep(const Plan &plan) const {
    return closure.rowStep > 1 ? closure.rowStep : plan.rowStep;
  }
  /// Runs the work on the tile whose first element is at `corner`.
  void runOnTile(const char *corner, int64_t rows, int64_t columns) const;
  /// Runs all the work in tasks of its own, unless a GEMM has taken it.
  void runUnlessAttached() const;

private:
  Function function;
  const AutodiffEpilogue &closure;
  const char *origin;
  /// This is set by `attach`, if it succeeds.
  int64_t elementBytes = 0;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CONTRACTION_EPILOGUE_H
