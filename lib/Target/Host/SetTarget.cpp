//===- SetTarget.cpp - Recording a module's processor ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Target.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/DLTI/DLTI.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SETTARGETPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;

static void describeX86(StringRef cpu, autodiff::kernel::Target &target) {
  SmallVector<StringRef> features;
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  if (llvm::X86::parseArchX86(cpu) != llvm::X86::CK_None)
    llvm::X86::getFeaturesForCPU(cpu, features);
  auto has = [&](StringRef feature) {
    return cpu == "native" ? host.lookup(feature)
                           : llvm::is_contained(features, feature);
  };
  target.isX86 = true;
  // LLVM lists the extensions of AVX-512 for x86-64-v4, but not its base.
  if (has("avx512f") || has("avx512vl"))
    target.vectorBits = 512;
  else if (has("avx2") && has("fma"))
    target.vectorBits = 256;
  // The gain has been measured only on AMD's processors, which SSE4a marks.
  target.hasBFloatProducts = has("avx512bf16") && has("sse4a");
}

/// Only x86 has the type `f80`.
static LogicalResult refuseExtendedFloats(Operation *root) {
  auto isF80 = [](Type type) {
    return type.walk([](Float80Type) { return WalkResult::interrupt(); })
        .wasInterrupted();
  };
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (llvm::none_of(op->getOperandTypes(), isF80))
      return WalkResult::advance();
    return emitError(op->getLoc())
           << "this cannot be compiled for 'f80', which only x86 has; use f64 "
              "or f128";
  });
  return failure(result.wasInterrupted());
}

namespace {
struct SetTargetPass : autodiff::impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    llvm::Triple parsed(triple.empty() ? llvm::sys::getProcessTriple()
                                       : triple);
    autodiff::kernel::Target target;
    if (parsed.isX86_64()) {
      describeX86(cpu, target);
    } else if (parsed.isNVPTX()) {
      // The figures of an A100, the oldest chip that is supported.
      target.cacheLineBytes = 128;
      target.numCores = 108;
      target.warpSize = 32;
      target.sharedMemoryBytes = 48 << 10;
    } else if (failed(refuseExtendedFloats(getOperation()))) {
      return signalPassFailure();
    }
    target.attachTo(getOperation());
  }
};
} // namespace
