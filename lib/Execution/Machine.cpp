//===- Machine.cpp - The machine to compile for ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Config/Targets.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"

using namespace mlir;
using namespace mlir::autodiff;
using llvm::TargetMachine, llvm::Triple;

static Triple getTriple(const CompileOptions &options) {
  return Triple(options.triple.empty() ? llvm::sys::getProcessTriple()
                                       : Triple::normalize(options.triple));
}

bool CompileOptions::isCross() const {
  return getTriple(*this).getArch() != getTriple({}).getArch();
}

StringRef CompileOptions::getProcessorName() const {
  if (cpu != "native")
    return cpu;
  if (!isCross())
    return llvm::sys::getHostCPUName();
  return getTriple(*this).isX86() ? "x86-64" : "generic";
}

/// Naming the two architectures keeps LLVM's others out of a static link.
static void initializeTargets() {
#define INITIALIZE(NAME)                                                       \
  LLVMInitialize##NAME##TargetInfo();                                          \
  LLVMInitialize##NAME##Target();                                              \
  LLVMInitialize##NAME##TargetMC();                                            \
  LLVMInitialize##NAME##AsmPrinter();
#if LLVM_HAS_AARCH64_TARGET
  INITIALIZE(AArch64)
#endif
#if LLVM_HAS_X86_TARGET
  INITIALIZE(X86)
#endif
#undef INITIALIZE
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
}

std::unique_ptr<TargetMachine>
autodiff::createTargetMachine(const CompileOptions &options, Location loc) {
  [[maybe_unused]] static const bool once = (initializeTargets(), true);
  Triple triple = getTriple(options);
  if (!options.triple.empty() &&
      !(llvm::is_contained({Triple::aarch64, Triple::x86_64},
                           triple.getArch()) &&
        triple.isOSLinux() && triple.getEnvironment() == Triple::GNU)) {
    emitError(loc) << "cannot compile for '" << options.triple
                   << "'; the triples are aarch64-linux-gnu and "
                      "x86_64-linux-gnu";
    return nullptr;
  }
  std::string why;
  const llvm::Target *target = llvm::TargetRegistry::lookupTarget(triple, why);
  if (!target) {
    emitError(loc) << "LLVM cannot compile for " << triple.str() << ": " << why;
    return nullptr;
  }

  StringRef cpu = options.getProcessorName();
  llvm::SubtargetFeatures features;
  if (options.cpu == "native" && !options.isCross())
    for (const auto &[feature, present] : llvm::sys::getHostCPUFeatures())
      features.AddFeature(feature, present);
  auto describe = [&](StringRef name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target->createMCSubtargetInfo(triple, name, features.getString()));
  };
  if (!describe("")->isCPUStringValid(cpu) ||
      (triple.isX86() && !describe(cpu)->checkFeatures("+64bit"))) {
    InFlightDiagnostic error = emitError(loc);
    error << "'" << cpu << "' is not the name of a 64-bit "
          << triple.getArchName() << " processor";
    if (!options.isCross())
      error << "; this one is '" << llvm::sys::getHostCPUName() << "'";
    return nullptr;
  }

  // Only the multiply-adds that the IR asks for are fused.
  llvm::TargetOptions targetOptions;
  targetOptions.AllowFPOpFusion = llvm::FPOpFusion::Standard;
  // Beside a GPU, the host's code is long and does little but call the runtime.
  bool optimizes = options.tuned && options.target == Target::CPU &&
                   !LLVM_ADDRESS_SANITIZER_BUILD;
  return std::unique_ptr<TargetMachine>(target->createTargetMachine(
      triple, cpu, features.getString(), targetOptions, llvm::Reloc::PIC_,
      llvm::CodeModel::Small,
      optimizes ? llvm::CodeGenOptLevel::Default
                : llvm::CodeGenOptLevel::None));
}
