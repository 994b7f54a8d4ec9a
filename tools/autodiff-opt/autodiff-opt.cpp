//===- autodiff-opt.cpp - mlir-opt with autodiff --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  mlir::autodiff::registerAutodiff(registry);
  mlir::registerAllPasses();
  mlir::autodiff::registerAutodiffPasses();
  return mlir::asMainReturnCode(mlir::MlirOptMain(
      argc, argv, "Automatic differentiation for MLIR\n", registry));
}
