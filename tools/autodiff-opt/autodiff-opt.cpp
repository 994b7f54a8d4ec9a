//===- autodiff-opt.cpp - mlir-opt with autodiff --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"
#include "autodiff/Execution/Compiler.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"

using namespace mlir;
using namespace mlir::autodiff;
namespace cl = llvm::cl;

static LogicalResult run(StringRef input, StringRef output,
                         DialectRegistry &registry) {
  setToolActivity("running the passes");
  auto config = MlirOptMainConfig::createFromCLOptions();
  bool onlyLists = config.shouldShowDialects() || config.shouldListPasses();
  auto source =
      onlyLists ? llvm::MemoryBuffer::getMemBuffer("") : readSource(input);
  if (!source)
    return failure();

  // A file is replaced only by a whole output.
  bool transformed = true;
  llvm::Error error =
      llvm::writeToOutput(output, [&](raw_ostream &os) -> llvm::Error {
        transformed =
            succeeded(MlirOptMain(os, std::move(source), registry, config));
        if (!transformed)
          return llvm::createStringError("reported already");
        // A file's stream would treat a failed write as fatal.
        os.flush();
        auto *file = output == "-" || output == "/dev/null"
                         ? nullptr
                         : static_cast<llvm::raw_fd_ostream *>(&os);
        std::error_code code = file ? file->error() : std::error_code();
        if (code)
          file->clear_error();
        return code ? llvm::createFileError(output, code)
                    : llvm::Error::success();
      });
  if (!error)
    return success();
  std::string why = llvm::toString(std::move(error));
  return transformed ? reportError("cannot write " + why) : failure();
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerForCompilation(registry);
  registerAllPasses();
  registerAutodiffPasses();

  cl::opt<std::string> input(cl::Positional, cl::desc("FILE"), cl::init("-"));
  cl::opt<std::string> output("o", cl::desc("The file to write"),
                              cl::value_desc("FILE"), cl::init("-"));
  std::string overview =
      registerCLIOptions("Automatic differentiation for MLIR", registry);
  return runTool(argc, argv, overview,
                 [&] { return run(input, output, registry); });
}
