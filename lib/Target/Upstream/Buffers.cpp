//===- Buffers.cpp - Upstream's buffers in the runtime's calls ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Results.h"
#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_ADOPTBUFFERSPASS
#define GEN_PASS_DEF_COPYBYLINALGPASS
#define GEN_PASS_DEF_PROTECTARGUMENTSPASS
#include "autodiff/Target/Upstream/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::retainRepeatedResults(func::ReturnOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  SmallVector<Index> addresses;
  for (Value result : op.getOperands()) {
    Index address(
        b,
        memref::ExtractAlignedPointerAsIndexOp::create(b, result).getResult());
    Value isRepeated = arith::ConstantIntOp::create(b, 0, 1);
    for (Index earlier : addresses)
      isRepeated =
          b.createOrFold<arith::OrIOp>(address.eq(earlier), isRepeated);
    if (!addresses.empty())
      scf::IfOp::create(b, isRepeated, [&](OpBuilder &, Location) {
        kernel::RetainOp::create(b, result);
        scf::YieldOp::create(b);
      });
    addresses.push_back(address);
  }
}

namespace {
struct ProtectArguments
    : autodiff::impl::ProtectArgumentsPassBase<ProtectArguments> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(exportAttrName))
        for (unsigned position : llvm::seq(function.getNumArguments()))
          function.setArgAttr(
              position, bufferization::BufferizationDialect::kWritableAttrName,
              BoolAttr::get(&getContext(), false));
  }
};

struct CopyByLinalg : autodiff::impl::CopyByLinalgPassBase<CopyByLinalg> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](memref::CopyOp op) {
      rewriter.setInsertionPoint(op);
      rewriter.replaceOpWithNewOp<linalg::CopyOp>(op, op.getSource(),
                                                  op.getTarget());
    });
  }
};

struct AdoptBuffers : autodiff::impl::AdoptBuffersPassBase<AdoptBuffers> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](Operation *op) {
      rewriter.setInsertionPoint(op);
      if (auto alloc = dyn_cast<memref::AllocOp>(op))
        rewriter.replaceOpWithNewOp<kernel::AllocOp>(
            op, alloc.getType(), alloc.getDynamicSizes(), /*fill=*/Value());
      else if (auto dealloc = dyn_cast<memref::DeallocOp>(op))
        rewriter.replaceOpWithNewOp<kernel::ReleaseOp>(op, dealloc.getMemref());
      else if (auto exit = dyn_cast<func::ReturnOp>(op);
               exit && op->getParentOp()->hasAttr(exportAttrName))
        retainRepeatedResults(exit);
    });
  }
};
} // namespace
