//===- Plugin.cpp - Entry points for the stock mlir-opt -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Import/TMTensor.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;
using namespace mlir::autodiff;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "autodiff", AUTODIFF_VERSION,
          [](DialectRegistry *registry) {
            registerAutodiff(*registry);
            if (!registry->getDialectAllocator("tm_tensor"))
              registry->insert<tm_tensor::TMTensorDialect>();
          }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "autodiff", AUTODIFF_VERSION,
          registerAutodiffPasses};
}
