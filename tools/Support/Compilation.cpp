//===- Compilation.cpp - What the tools that compile share ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compilation.h"

#include "Tool.h"
#include "autodiff/Execution/SourceModule.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/IR/AsmState.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"

#include "autodiff/Transforms/Ranks.h"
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
      backend("backend", cl::desc("Whose passes to compile with"),
              cl::init(Backend::Native), cl::cat(category), getBackendNames()),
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
  options.backend = backend;
  options.cpu = cpu;
  options.chip = chip;
  options.tuned = !plain;
  options.verifyEach = verifyEach;
  options.showsProgress = true;
  options.configurePasses = [](PassManager &manager) {
    applyDefaultTimingPassManagerCLOptions(manager);
    return applyPassManagerCLOptions(manager);
  };
  return options;
}

RequestFlags::RequestFlags(cl::OptionCategory &category)
    : grad("grad", cl::cat(category),
           cl::desc("Also give the gradients of the first result")),
      mode(
          cl::desc("In place of --grad:"), cl::init(DerivativeMode::Grad),
          cl::cat(category),
          cl::values(
              clEnumValN(DerivativeMode::Vjp, "vjp",
                         "Also take cotangents, and give gradients"),
              clEnumValN(DerivativeMode::Jvp, "jvp",
                         "Also take tangents, and give those of the results"),
              clEnumValN(
                  DerivativeMode::Hvp, "hvp",
                  "Also take tangents, and give gradients and their tangents"),
              clEnumValN(DerivativeMode::Jacobian, "jacobian",
                         "Also give the Jacobians of the first result"),
              clEnumValN(
                  DerivativeMode::Hessian, "hessian",
                  "Also give the gradient and the Hessian of the first result"),
              clEnumValN(
                  DerivativeMode::Vmap, "vmap",
                  "Take batches of the arguments --wrt, and give batches"))),
      wrt("wrt", cl::CommaSeparated, cl::value_desc("0,2"), cl::cat(category),
          cl::desc(
              "The arguments to differentiate in (default: all that can be)")),
      strongZero(
          "strong-zero", cl::cat(category),
          cl::desc("Let a zero cotangent beat an infinite or NaN derivative")),
      sparse("sparse", cl::cat(category),
             cl::desc("Give a Jacobian or Hessian as a CSR matrix")) {}

LogicalResult RequestFlags::validate(bool isImplied) const {
  if (grad + mode.getNumOccurrences() > 1)
    return reportError("give only one of --grad, --vjp, --jvp, --hvp, "
                       "--jacobian, --hessian and --vmap");
  if (!wrt.empty() && !isGiven() && !isImplied)
    return reportError("--wrt needs --grad or another derivative");
  if (strongZero &&
      ((!isGiven() && !isImplied) || mode == DerivativeMode::Vmap))
    return reportError("--strong-zero needs --grad or another derivative");
  if (sparse && mode != DerivativeMode::Jacobian &&
      mode != DerivativeMode::Hessian)
    return reportError("--sparse needs --jacobian or --hessian");
  return success();
}

EntryRequest RequestFlags::get() const {
  return {mode, {wrt.begin(), wrt.end()}, strongZero, sparse};
}

LogicalResult
autodiff::withModule(StringRef path,
                     function_ref<LogicalResult(ModuleOp, double)> body) {
  auto source = readSource(path);
  if (!source)
    return failure();
  setToolActivity("reading the module");
  auto start = std::chrono::steady_clock::now();
  SourceModule module(std::move(source), llvm::errs());
  std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  if (!module.get() || failed(refineRanks(module.get())))
    return failure();
  return body(module.get(), elapsed.count());
}
