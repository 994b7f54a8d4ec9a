//===- NarrowIndices.cpp - Indices of 32 bits where they fit --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/GPU/Passes.h"
#include "mlir/Analysis/DataFlow/IntegerRangeAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_NARROWINDICESPASS
#include "autodiff/Target/GPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;

namespace {
/// Computes indices in `i32`. Each gets a cast back to `index`, which the next
/// narrow op looks through.
class Narrower {
public:
  /// Finds the indices in `root` that fit.
  LogicalResult analyze(Operation *root);
  void narrow(Operation *op);
  void narrow(scf::ForOp loop);

private:
  bool fits(Value value) const {
    return !value.getType().isIndex() || bounds.contains(value);
  }
  Value getNarrow(OpBuilder &builder, Value value);
  /// Changes the type of `value` to `i32`, and gives its users a cast.
  void retype(OpBuilder &builder, Value value);

  /// The greatest value of each index that fits.
  DenseMap<Value, int64_t> bounds;
  DenseMap<Value, Value> narrowed;
};
} // namespace

LogicalResult Narrower::analyze(Operation *root) {
  DataFlowSolver solver;
  dataflow::loadBaselineAnalyses(solver);
  solver.load<dataflow::IntegerRangeAnalysis>();
  if (failed(solver.initializeAndRun(root)))
    return failure();
  auto record = [&](Value value) {
    const auto *lattice =
        solver.lookupState<dataflow::IntegerValueRangeLattice>(value);
    if (!value.getType().isIndex() || !lattice ||
        lattice->getValue().isUninitialized())
      return;
    const ConstantIntRanges &range = lattice->getValue().getValue();
    if (range.smin().isSignedIntN(32) && range.smax().isSignedIntN(32))
      bounds[value] = range.smax().getSExtValue();
  };
  root->walk([&](Operation *op) {
    llvm::for_each(op->getResults(), record);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      record(loop.getInductionVar());
  });
  return success();
}

Value Narrower::getNarrow(OpBuilder &builder, Value value) {
  if (!value.getType().isIndex())
    return value;
  if (Value narrow = narrowed.lookup(value))
    return narrow;
  return builder.createOrFold<arith::IndexCastOp>(value.getLoc(),
                                                  builder.getI32Type(), value);
}

void Narrower::retype(OpBuilder &builder, Value value) {
  value.setType(builder.getI32Type());
  auto cast = arith::IndexCastOp::create(builder, value.getLoc(),
                                         builder.getIndexType(), value);
  value.replaceAllUsesExcept(cast, cast);
  narrowed[cast] = value;
  bounds[cast] = bounds.lookup(value);
}

void Narrower::narrow(Operation *op) {
  auto isIndex = [](Type type) { return type.isIndex(); };
  if (!isa<arith::DivSIOp, arith::RemSIOp, arith::MinSIOp, arith::MaxSIOp,
           arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::CmpIOp,
           arith::SelectOp>(op) ||
      llvm::none_of(op->getOperandTypes(), isIndex) ||
      !fits(op->getResult(0)) ||
      !llvm::all_of(op->getOperands(),
                    [&](Value operand) { return fits(operand); }))
    return;
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(getNarrow(builder, operand.get()));
  builder.setInsertionPointAfter(op);
  if (op->getResult(0).getType().isIndex())
    retype(builder, op->getResult(0));
}

void Narrower::narrow(scf::ForOp loop) {
  MutableArrayRef<OpOperand> limits =
      loop->getOpOperands().take_front(loop.getNumControlOperands());
  Value counter = loop.getInductionVar();
  // LLVM may unroll such a loop, and then its counter is a constant.
  if (loop.getStaticTripCount())
    return;
  // The counter passes the upper bound by less than a step.
  if (!bounds.contains(counter) || loop.getUnsignedCmp() ||
      !llvm::all_of(limits,
                    [&](OpOperand &limit) { return fits(limit.get()); }) ||
      !llvm::isInt<32>(bounds.lookup(loop.getUpperBound()) +
                       bounds.lookup(loop.getStep())))
    return;
  OpBuilder builder(loop);
  for (OpOperand &limit : limits)
    limit.set(getNarrow(builder, limit.get()));
  builder.setInsertionPointToStart(loop.getBody());
  retype(builder, counter);
}

namespace {
struct NarrowIndicesPass
    : autodiff::impl::NarrowIndicesPassBase<NarrowIndicesPass> {
  void runOnOperation() override {
    Narrower narrower;
    if (failed(narrower.analyze(getOperation())))
      return signalPassFailure();
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        narrower.narrow(loop);
      else
        narrower.narrow(op);
    });
  }
};
} // namespace
