//===- Headroom.cpp - Memory to compile in --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Headroom.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassInstrumentation.h"

#include "autodiff/IR/Dialect.h"
#include <sys/mman.h>
#include <sys/resource.h>

using namespace mlir;
using namespace mlir::autodiff;

static bool isLimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

/// Estimates the memory that one stage may allocate for `op`. A high-level op
/// may be lowered to dozens of ops.
static size_t estimateGrowth(Operation *op) {
  if (isa_and_present<LLVM::LLVMDialect>(op->getDialect()))
    return 512;
  return isa_and_present<AutodiffDialect>(op->getDialect()) ? 16 << 10
                                                            : 2 << 10;
}

LogicalResult autodiff::checkHeadroom(ModuleOp module) {
  if (!isLimited(RLIMIT_AS) && !isLimited(RLIMIT_DATA))
    return success();
  size_t bytes = 48 << 20;
  module.walk([&](Operation *op) { bytes += estimateGrowth(op); });
  void *probe = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED)
    return emitError(module.getLoc())
           << "out of memory: compiling may need " << (bytes >> 20)
           << " MB more, which the limit of this process does not allow";
  munmap(probe, bytes);
  return success();
}

namespace {
struct HeadroomChecks : PassInstrumentation {
  void runBeforePass(Pass *pass, Operation *op) override {
    if (auto module = dyn_cast<ModuleOp>(op);
        module && failed(checkHeadroom(module)))
      signalPassFailure(pass);
  }
};
} // namespace

void autodiff::addHeadroomChecks(PassManager &manager) {
  manager.addInstrumentation(std::make_unique<HeadroomChecks>());
}
