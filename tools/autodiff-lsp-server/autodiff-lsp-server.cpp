//===- autodiff-lsp-server.cpp - The language server ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Compiler.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::autodiff::registerForCompilation(registry);
  return mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
}
