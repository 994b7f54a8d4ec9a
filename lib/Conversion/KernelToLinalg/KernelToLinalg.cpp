//===- KernelToLinalg.cpp - The pass, and all but nests -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"

#include "SparseSignatures.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_CONVERTKERNELTOLINALGPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static LogicalResult replace(Operation *op, ValueRange results) {
  op->replaceAllUsesWith(results);
  op->erase();
  return success();
}

/// An assertion's message is fixed, so a value that is not known shows as `?`.
static LogicalResult convert(ImplicitLocOpBuilder &b, CheckOp op) {
  std::string message;
  StringRef rest = op.getMessage();
  for (Value value : op.getValues()) {
    auto [text, after] = rest.split("{}");
    std::optional<int64_t> known = getConstantIntValue(value);
    message += text.str() + (known ? std::to_string(*known) : "?");
    rest = after;
  }
  cf::AssertOp::create(b, op.getCondition(), message + rest.str());
  return replace(op, {});
}

static LogicalResult convert(ImplicitLocOpBuilder &b, BroadcastIndexOp op) {
  return replace(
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

static LogicalResult convert(ImplicitLocOpBuilder &b, ReshapeOp op) {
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
  return replace(op, regroup(b, flat, to, groupAllAxes(to), shape));
}

static LogicalResult convert(ImplicitLocOpBuilder &b, tensor::SplatOp op) {
  Value empty = tensor::EmptyOp::create(b, op.getType(), op.getDynamicSizes());
  return replace(op,
                 linalg::FillOp::create(b, op.getInput(), empty).getResults());
}

/// Upstream takes a `select` to be elementwise, but whole tensors may differ in
/// shape.
static LogicalResult convert(ImplicitLocOpBuilder &b, arith::SelectOp op) {
  auto type = dyn_cast<TensorType>(op.getType());
  if (!type || type.hasStaticShape() ||
      isa<TensorType>(op.getCondition().getType()))
    return success();
  auto yield = [](Value value) {
    return [value](OpBuilder &builder, Location loc) {
      scf::YieldOp::create(builder, loc, value);
    };
  };
  return replace(op, scf::IfOp::create(b, op.getCondition(),
                                       yield(op.getTrueValue()),
                                       yield(op.getFalseValue()))
                         .getResults());
}

/// The runtime takes addresses, which pass as integers.
static LogicalResult convert(ImplicitLocOpBuilder &b, LibraryOp op) {
  auto getBufferType = [](Type type) {
    auto tensor = cast<ShapedType>(type);
    return MemRefType::get(tensor.getShape(), tensor.getElementType());
  };
  SmallVector<Value> arguments = op.getInputs(), results;
  for (Value &input : arguments)
    if (isa<TensorType>(input.getType()))
      input = bufferization::ToBufferOp::create(
          b, getBufferType(input.getType()), input, /*read_only=*/true);
  for (OpResult result : op->getResults())
    arguments.push_back(
        memref::AllocOp::create(b, getBufferType(result.getType()),
                                op.getSizesOf(result.getResultNumber())));
  auto buffers =
      llvm::to_vector(ArrayRef(arguments).take_back(op.getNumResults()));
  for (Value &argument : arguments)
    if (isa<MemRefType>(argument.getType()))
      argument = memref::ExtractAlignedPointerAsIndexOp::create(b, argument);

  auto module = op->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<func::FuncOp>(op.getCallee());
  if (!callee) {
    callee = func::FuncOp::create(
        b.getLoc(), op.getCallee(),
        b.getFunctionType(ValueRange(arguments).getTypes(), {}));
    callee.setPrivate();
    module.push_back(callee);
  }
  func::CallOp::create(b, callee, arguments);
  for (auto [buffer, type] : llvm::zip_equal(buffers, op.getResultTypes()))
    results.push_back(bufferization::ToTensorOp::create(
        b, type, buffer, /*restrict=*/true, /*writable=*/true));
  return replace(op, results);
}

static LogicalResult convert(ImplicitLocOpBuilder &, NestOp op) {
  // Only a nest on buffers has no result, unless it stands inside another.
  if (op.getNumResults() == 0 && !op->getParentOfType<NestOp>() &&
      !op.getOps<StoreOp>().empty())
    return op.emitOpError("on memrefs cannot be converted to linalg");
  if (llvm::any_of(op.getExtents(), isZeroInteger))
    return replace(op, op.getInits());
  return succeeded(replaceByStructured(op)) ? success() : replaceByLoops(op);
}

namespace {
struct ConvertKernelToLinalg
    : autodiff::impl::ConvertKernelToLinalgPassBase<ConvertKernelToLinalg> {
  void runOnOperation() override;
};
} // namespace

void ConvertKernelToLinalg::runOnOperation() {
  Operation *root = getOperation();
  // A nest that is unused is dead, but not once its checks are assertions.
  eraseDeadOps(root);
  // Gradients rely on these reads giving 0, which upstream does not promise.
  root->walk(guardExtracts);
  root->walk(restoreSparseSignature);
  root->walk(expandSparseRow);

  // Readers come before producers, which `getExtent` must still see through.
  WalkResult result =
      root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        ImplicitLocOpBuilder b(op->getLoc(), op);
        return WalkResult(
            TypeSwitch<Operation *, LogicalResult>(op)
                .Case<NestOp, LibraryOp, CheckOp, BroadcastIndexOp, ReshapeOp,
                      tensor::SplatOp, arith::SelectOp>(
                    [&](auto known) { return convert(b, known); })
                .Default(success()));
      });
  if (result.wasInterrupted())
    return signalPassFailure();
  eraseDeadOps(root);
}
