// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
// Differentiates, compiles and calls a function through MLIR's C API and ours.

#include "autodiff-c/Dialect.h"
#include "autodiff-c/Execution.h"

#include <stdio.h>

static const char program[] =
    "func.func private @square(%x: f64) -> f64 {\n"
    "  %0 = autodiff.mul %x, %x : f64, f64\n"
    "  return %0 : f64\n"
    "}\n"
    "func.func @main(%x: f64) -> f64 {\n"
    "  %y, %dx = autodiff.grad @square(%x), wrt = [0] : (f64) -> (f64, f64)\n"
    "  return %dx : f64\n"
    "}";

int main(void) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirAutodiffRegisterAllDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, true);
  mlirDialectRegistryDestroy(registry);
  MlirModule module =
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(program));
  if (mlirModuleIsNull(module))
    return 1;

  MlirPassManager manager = mlirPassManagerCreate(context);
  mlirPassManagerAddOwnedPass(manager, mlirCreateAutodiffReversePass());
  if (mlirLogicalResultIsFailure(
          mlirPassManagerRunOnOp(manager, mlirModuleGetOperation(module))))
    return 1;
  mlirPassManagerDestroy(manager);

  MlirAutodiffOptions options = mlirAutodiffOptionsCreate();
  MlirAutodiffExecutable executable =
      mlirAutodiffExecutableCreate(module, options);
  mlirAutodiffOptionsDestroy(options);
  mlirModuleDestroy(module);
  mlirContextDestroy(context);
  if (mlirAutodiffExecutableIsNull(executable))
    return 1;

  double x = 21;
  AutodiffTensor argument = {&x, NULL, AutodiffF64, 0, {0}}, result;
  AutodiffContext *calls = mlirAutodiffExecutableCreateContext(executable, 1);
  AutodiffFunction slope = mlirAutodiffExecutableGetFunction(executable);
  if (!calls || slope(calls, &argument, &result) != AutodiffSuccess)
    return 1;
  printf("%g\n", *(double *)result.data);
  autodiffContextDestroy(calls);
  mlirAutodiffExecutableDestroy(executable);
  return 0;
}
