//===- Contractions.cpp - Nests that the GEMM runs ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/Contractions.h"

#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Support/Index.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

FailureOr<ContractOp> kernel::lowerContraction(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError("must be bufferized first");
  if (op->getNumOperands() != 3 ||
      !linalg::detail::isContractionBody(
          *op.getBlock(), [](Operation *product, Operation *sum) {
            return isa<arith::MulFOp>(product) && isa<arith::AddFOp>(sum);
          }))
    return op.emitOpError("is no contraction, and must become a nest first");

  // `loops` has a row for each loop: its extent, and its three strides.
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<SmallVector<Value>> loops;
  for (OpFoldResult extent : getLoops(builder, op))
    loops.push_back({Index(builder, extent).getValue()});
  SmallVector<Value> starts;
  SetVector<Operation *> slices;
  for (OpOperand &operand : op->getOpOperands()) {
    LinearAccess access = LinearAccess::get(builder, op, operand);
    LinearIndex position({builder, 0}, loops.size());
    for (auto [index, extent] :
         llvm::zip_equal(access.indices, getExtents(builder, access.base)))
      position = position * Index(builder, extent) + index;
    for (auto [loop, step] : llvm::zip_equal(loops, position.steps))
      loop.push_back(step.getValue());
    starts.push_back(position.offset.is(0)
                         ? access.base
                         : buildView(builder, op.getLoc(), access.base,
                                     /*shape=*/{}, Type(),
                                     position.offset.getValue()));
    if (access.base != operand.get())
      slices.insert(operand.get().getDefiningOp());
  }

  Index freshCount(builder, -1);
  if (auto alloc = starts.back().getDefiningOp<AllocOp>();
      isFilledFor(alloc, op) &&
      matchPattern(alloc.getFill(), m_PosZeroFloat())) {
    freshCount = product(builder, getExtents(builder, alloc));
    alloc.getFillMutable().clear();
  }
  SmallVector<Value> flat;
  for (ArrayRef<Value> loop : loops)
    llvm::append_range(flat, loop);
  auto call =
      ContractOp::create(builder, starts[0], starts[1], starts[2],
                         freshCount.getValue(), flat, /*is_done=*/Value());
  op.erase();
  // A slice stands for a reference to its source.
  for (Operation *slice : slices) {
    if (llvm::any_of(slice->getUsers(), isContraction))
      continue;
    slice->getResult(0).replaceAllUsesWith(slice->getOperand(0));
    slice->erase();
  }
  return call;
}
