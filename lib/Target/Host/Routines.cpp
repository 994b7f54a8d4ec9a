//===- Routines.cpp - The table of the runtime's routines -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/Routines.h"

#include "autodiff/Runtime/Device.h"
#include "autodiff/Runtime/Library.h"
#include "autodiff/Runtime/Support.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::autodiff::kernel;

/// Returns the type that stands for the C type `T` in the LLVM dialect.
template <typename T>
static Type translateType(MLIRContext *context) {
  if constexpr (std::is_void_v<T>) {
    return LLVM::LLVMVoidType::get(context);
  } else if constexpr (std::is_pointer_v<T>) {
    return LLVM::LLVMPointerType::get(context);
  } else {
    static_assert(std::is_integral_v<T> || std::is_enum_v<T>);
    return IntegerType::get(context, CHAR_BIT * sizeof(T));
  }
}

template <typename Result, typename... Parameters>
static Routine describe(StringRef name, Result (*function)(Parameters...),
                        bool mayFail) {
  auto getType = [](MLIRContext *context) {
    return LLVM::LLVMFunctionType::get(translateType<Result>(context),
                                       {translateType<Parameters>(context)...});
  };
  return {name, reinterpret_cast<void *>(function), getType, mayFail};
}

const Routine *mlir::autodiff::kernel::findRoutine(StringRef name) {
#define FALLIBLE(function) describe(#function, function, /*mayFail=*/true)
#define INFALLIBLE(function) describe(#function, function, /*mayFail=*/false)
  static const Routine routines[] = {
      FALLIBLE(autodiffRtAllReduce),
      FALLIBLE(autodiffRtAllocate),
      INFALLIBLE(autodiffRtBorrowResult),
      FALLIBLE(autodiffRtCallback),
      FALLIBLE(autodiffRtCholesky),
      FALLIBLE(autodiffRtCholeskyCotangent),
      FALLIBLE(autodiffRtCofactors),
      FALLIBLE(autodiffRtColourPattern),
      FALLIBLE(autodiffRtColouringPart),
      FALLIBLE(autodiffRtColouringSizes),
      FALLIBLE(autodiffRtContract),
      FALLIBLE(autodiffRtContractAndFinish),
      FALLIBLE(autodiffRtDeviceAllReduce),
      FALLIBLE(autodiffRtDeviceAllocate),
      FALLIBLE(autodiffRtDeviceCholesky),
      FALLIBLE(autodiffRtDeviceConstant),
      FALLIBLE(autodiffRtDeviceContract),
      FALLIBLE(autodiffRtDeviceEigh),
      FALLIBLE(autodiffRtDeviceEnqueue),
      FALLIBLE(autodiffRtDeviceFourier),
      FALLIBLE(autodiffRtDeviceHasSolvers),
      FALLIBLE(autodiffRtDeviceLu),
      FALLIBLE(autodiffRtDeviceMakeUnique),
      FALLIBLE(autodiffRtDeviceQr),
      FALLIBLE(autodiffRtDeviceRead),
      FALLIBLE(autodiffRtDeviceSvd),
      FALLIBLE(autodiffRtDeviceTriangularSolve),
      FALLIBLE(autodiffRtDeviceWrite),
      FALLIBLE(autodiffRtEig),
      FALLIBLE(autodiffRtGroupKeys),
      FALLIBLE(autodiffRtEigh),
      FALLIBLE(autodiffRtEndKernel),
      FALLIBLE(autodiffRtFail),
      INFALLIBLE(autodiffRtFailed),
      FALLIBLE(autodiffRtFourier),
      INFALLIBLE(autodiffRtInvoke),
      INFALLIBLE(autodiffRtInvokeInPlace),
      INFALLIBLE(autodiffRtInvokeOnDevice),
      FALLIBLE(autodiffRtLaunch),
      INFALLIBLE(autodiffRtLocate),
      FALLIBLE(autodiffRtLu),
      FALLIBLE(autodiffRtLuSolve),
      FALLIBLE(autodiffRtMakeUnique),
      FALLIBLE(autodiffRtPlanScatter),
      FALLIBLE(autodiffRtPoll),
      FALLIBLE(autodiffRtProductColumns),
      FALLIBLE(autodiffRtProductIndptr),
      FALLIBLE(autodiffRtQr),
      FALLIBLE(autodiffRtQrReduce),
      FALLIBLE(autodiffRtRankPlaces),
      FALLIBLE(autodiffRtRecallColouring),
      INFALLIBLE(autodiffRtRelease),
      INFALLIBLE(autodiffRtRetain),
      FALLIBLE(autodiffRtScatterProduct),
      FALLIBLE(autodiffRtSelectedInverse),
      FALLIBLE(autodiffRtSortRows),
      FALLIBLE(autodiffRtSparseLogdet),
      FALLIBLE(autodiffRtSparseSolve),
      FALLIBLE(autodiffRtSvd),
      FALLIBLE(autodiffRtTransposePattern),
      FALLIBLE(autodiffRtTriangularSolve),
      FALLIBLE(autodiffRtTridiagonalSolve),
      FALLIBLE(autodiffRtUnite),
  };
#undef FALLIBLE
#undef INFALLIBLE
  const Routine *found = llvm::find_if(
      routines, [&](const Routine &routine) { return routine.name == name; });
  return found == std::end(routines) ? nullptr : found;
}
