//===- Compilation.cpp - What the tools that compile share ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compilation.h"

#include "Tool.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SourceMgr.h"

#include <chrono>

using namespace mlir;
using namespace mlir::autodiff;
namespace cl = llvm::cl;

CompileFlags::CompileFlags(cl::OptionCategory &category)
    : target("target", cl::desc("Where to run"), cl::init(Target::CPU),
             cl::cat(category),
             cl::values(
                 clEnumValN(Target::CPU, "cpu", "The processor (default)"),
                 clEnumValN(Target::CUDA, "cuda", "An NVIDIA GPU"),
                 clEnumValN(Target::EmulatedCUDA, "cuda-emulated",
                            "The GPU's kernels, checked on the processor"))),
      cpu("cpu", cl::value_desc("NAME"), cl::init("native"), cl::cat(category),
          cl::desc("The processor to compile for, such as x86-64-v3 (default: "
                   "this one)")),
      chip("chip", cl::value_desc("NAME"), cl::init(CompileOptions().chip),
           cl::cat(category),
           cl::desc("The oldest GPU to run on (default: sm_80)")),
      plain("O0", cl::cat(category),
            cl::desc("Use the plain lowering: no fusion, vectors or threads")),
      verifyEach("verify-each", cl::cat(category),
                 cl::desc("Verify the IR after every pass")) {
  registerAutodiffPasses();
  registerAsmPrinterCLOptions();
  registerDefaultTimingManagerCLOptions();
  registerPassManagerCLOptions();
}

CompileOptions CompileFlags::get() const {
  CompileOptions options;
  options.target = target;
  options.cpu = cpu;
  options.chip = chip;
  options.tuned = !plain;
  options.verifyEach = verifyEach;
  options.configurePasses = [](PassManager &manager) {
    applyDefaultTimingPassManagerCLOptions(manager);
    return applyPassManagerCLOptions(manager);
  };
  return options;
}

LogicalResult
autodiff::withModule(StringRef path,
                     function_ref<LogicalResult(ModuleOp, double)> body) {
  auto source = readSource(path);
  if (!source)
    return failure();
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(source), SMLoc());
  DialectRegistry registry;
  registerForCompilation(registry);
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  SourceMgrDiagnosticHandler located(*sources, &context);
  std::vector<Diagnostic> heldBack;
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
      heldBack.push_back(std::move(diagnostic));
      return success();
    }
    if (!isa<UnknownLoc>(diagnostic.getLocation()))
      return failure();
    std::ignore = reportError(diagnostic.str());
    return success();
  });

  setToolActivity("reading the module");
  auto start = std::chrono::steady_clock::now();
  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  LogicalResult result = module ? body(*module, elapsed.count()) : failure();
  // The copies of an op share its location.
  DenseSet<Location> seen;
  for (Diagnostic &diagnostic : heldBack)
    if (seen.insert(diagnostic.getLocation()).second)
      located.emitDiagnostic(diagnostic.getLocation(), diagnostic.str(),
                             diagnostic.getSeverity());
  return result;
}

std::string autodiff::findOwnLibrary(StringRef name) {
  SmallString<128> path(llvm::sys::fs::getMainExecutable(nullptr, nullptr));
  llvm::sys::path::append(path, "..", "..", "lib", name);
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return path.str().str();
}
