//===- KernelToLinalg.cpp - The pass, and all but nests -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"

#include "autodiff/Conversion/Passes.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Kernel/Transforms/Guards.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_CONVERTKERNELTOLINALGPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static void replace(Operation *op, ValueRange results) {
  op->replaceAllUsesWith(results);
  op->erase();
}

/// Shows `?` for each value that the message cannot have. That of an assertion
/// is fixed, and can have only constants.
static void convert(ImplicitLocOpBuilder &b, CheckOp op, bool isKept) {
  std::string message;
  SmallVector<Value> values;
  StringRef rest = op.getMessage();
  for (Value value : op.getValues()) {
    auto [text, after] = rest.split("{}");
    std::optional<int64_t> known = getConstantIntValue(value);
    bool isShown = isKept && !known && !value.getDefiningOp<ub::PoisonOp>();
    message += text.str() + (known     ? std::to_string(*known)
                             : isShown ? "{}"
                                       : "?");
    if (isShown)
      values.push_back(value);
    rest = after;
  }
  if (isKept)
    CheckOp::create(b, op.getCondition(), message + rest.str(), values);
  else
    cf::AssertOp::create(b, op.getCondition(), message + rest.str());
  op.erase();
}

static void convert(ImplicitLocOpBuilder &b, BroadcastIndexOp op) {
  replace(
      op,
      Index(b, 0).where(Index(b, op.getTo()).eq(1), op.getIndex()).getValue());
}

/// The one group of all axes. Rank 0 has none.
static SmallVector<ReassociationIndices> groupAllAxes(RankedTensorType type) {
  if (type.getRank() == 0)
    return {};
  return {llvm::to_vector<2>(llvm::seq(type.getRank()))};
}

/// `source` as a `type` of `shape`. `groups` tell which axes of the one with
/// the higher rank make up each axis of the other.
static Value regroup(ImplicitLocOpBuilder &b, Value source,
                     RankedTensorType type,
                     ArrayRef<ReassociationIndices> groups,
                     ArrayRef<OpFoldResult> shape) {
  int64_t rank = cast<RankedTensorType>(source.getType()).getRank();
  if (rank > type.getRank())
    return tensor::CollapseShapeOp::create(b, type, source, groups);
  if (rank < type.getRank())
    return tensor::ExpandShapeOp::create(b, type, source, groups, shape);
  return source;
}

static void convert(ImplicitLocOpBuilder &b, ReshapeOp op) {
  RankedTensorType from = op.getSource().getType(), to = op.getType();
  Extents shape = getMixedValues(to.getShape(), op.getSizes(), b);
  if (from.hasStaticShape() && to.hasStaticShape()) {
    if (from.getNumElements() == 0)
      return replace(op, buildEmpty(b, b.getLoc(), shape, to.getElementType()));
    if (auto groups = getReassociationIndicesForReshape(from, to))
      return replace(op, regroup(b, op.getSource(), to, *groups, shape));
  }
  // Upstream's lowering of `expand_shape` finds an unknown extent by division.
  if (to.getNumDynamicDims() > 1 || llvm::is_contained(to.getShape(), 0)) {
    Value sizes = tensor::FromElementsOp::create(
        b, getValueOrCreateConstantIndexOp(b, b.getLoc(), shape));
    return replace(
        op,
        tensor::ReshapeOp::create(b, to, op.getSource(), sizes).getResult());
  }
  auto flatten = [](RankedTensorType type) {
    return type.clone(
        {type.hasStaticShape() ? type.getNumElements() : ShapedType::kDynamic});
  };
  Value flat = regroup(b, op.getSource(), flatten(from), groupAllAxes(from),
                       {b.getIndexAttr(1)});
  flat = b.createOrFold<tensor::CastOp>(flatten(to), flat);
  replace(op, regroup(b, flat, to, groupAllAxes(to), shape));
}

static void convert(ImplicitLocOpBuilder &b, tensor::SplatOp op) {
  Value empty = tensor::EmptyOp::create(b, op.getType(), op.getDynamicSizes());
  replace(op, linalg::FillOp::create(b, op.getInput(), empty).getResults());
}

/// Upstream takes a `select` to be elementwise, but whole tensors may differ in
/// shape.
static void convert(ImplicitLocOpBuilder &b, arith::SelectOp op) {
  auto type = dyn_cast<TensorType>(op.getType());
  if (!type || type.hasStaticShape() ||
      isa<TensorType>(op.getCondition().getType()))
    return;
  auto yield = [](Value value) {
    return [value](OpBuilder &builder, Location loc) {
      scf::YieldOp::create(builder, loc, value);
    };
  };
  replace(op, scf::IfOp::create(b, op.getCondition(), yield(op.getTrueValue()),
                                yield(op.getFalseValue()))
                  .getResults());
}

static LogicalResult convert(NestOp op) {
  // Only a nest on buffers has no result, unless it stands inside another.
  if (op.getNumResults() == 0 && !op->getParentOfType<NestOp>() &&
      !op.getOps<StoreOp>().empty())
    return op.emitOpError("on memrefs cannot be converted to linalg");
  if (llvm::any_of(op.getExtents(), isZeroInteger)) {
    replace(op, op.getInits());
    return success();
  }
  splitBroadcastStores(op);
  peelSequentialLoops(op);
  return succeeded(replaceByStructured(op)) ? success() : replaceByLoops(op);
}

namespace {
struct ConvertKernelToLinalg
    : autodiff::impl::ConvertKernelToLinalgPassBase<ConvertKernelToLinalg> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

/// Builds the checks that `nest` lacks, and moves them all before it.
static void separateChecks(NestOp nest, bool addsChecks) {
  // No division of indices can fail, since extents bound them.
  if (addsChecks)
    nest.walk([](Operation *op) {
      if (op->getNumResults() == 1 && op->getResult(0).getType().isInteger() &&
          !op->getNumRegions())
        guardDivisions(op);
    });
  replaceAssertions(nest);
  hoistChecks(nest);
}

void ConvertKernelToLinalg::runOnOperation() {
  ModuleOp root = getOperation();
  if (!checks)
    root->walk([](CheckOp op) { op.erase(); });
  // A nest that is unused is dead, but not once its checks are assertions.
  eraseDeadOps(root);
  // Gradients rely on these reads giving 0, which upstream does not promise.
  root->walk(guardExtracts);
  root->walk(expandSparseRow);
  for (NestOp nest : getOutermostNests(root))
    separateChecks(nest, checks);

  // Readers come before producers, which `getExtent` must still see through.
  SmallVector<NestOp> nests;
  root->walk<WalkOrder::PostOrder, ReverseIterator>(
      [&](NestOp op) { nests.push_back(op); });
  for (NestOp nest : nests)
    if (failed(convert(nest)))
      return signalPassFailure();
  SymbolTable symbols(root);
  root->walk([&](Operation *op) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    TypeSwitch<Operation *>(op)
        .Case([&](CheckOp check) { convert(b, check, keepCheckOps); })
        .Case<BroadcastIndexOp, ReshapeOp, tensor::SplatOp, arith::SelectOp>(
            [&](auto known) { convert(b, known); })
        .Case([&](LibraryOp call) {
          if (call.getCommunicates())
            emitRemark(call.getLoc()) << "this stays a call of the runtime ("
                                      << call.getCallee() << ")";
          replaceByCall(call, symbols);
        });
  });
  eraseDeadOps(root);
}
