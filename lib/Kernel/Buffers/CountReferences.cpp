//===- CountReferences.cpp - Explicit lifetimes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This pass inserts retains and releases of tensors. The reference count then
// decides at run time whether an update may happen in place. That works across
// calls, branches and loops as it does within a block, so no analysis has to
// fall back on a copy.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_COUNTREFERENCESPASS
#include "autodiff/Kernel/Buffers/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// A slice in a nest holds no reference, since tasks may not update counts. Its
/// source is from outside the nest, and so outlives it.
static bool borrows(Operation *op) {
  return isa_and_present<tensor::ExtractSliceOp>(op) &&
         op->getParentOfType<NestOp>();
}

static bool isCounted(Value value) {
  return isTensor(value) && !borrows(value.getDefiningOp());
}

/// Rematerializes each fresh tensor just before every op that consumes it. That
/// is cheaper than a copy, and shortens the buffer's lifetime. A call in a loop
/// is skipped, since it may read only a few elements.
static void privatizeFreshTensors(Operation *root) {
  SmallVector<Operation *> fresh;
  root->walk([&](Operation *op) {
    if (isa<tensor::EmptyOp, tensor::SplatOp>(op))
      fresh.push_back(op);
  });
  for (Operation *op : fresh) {
    for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
      Operation *user = use.getOwner();
      bool isRepeatedCall = isa<func::CallOp>(user) &&
                            user->getParentOfType<LoopLikeOpInterface>() !=
                                op->getParentOfType<LoopLikeOpInterface>();
      if (isConsuming(use) && !isRepeatedCall)
        use.set(OpBuilder(user).clone(*op)->getResult(0));
    }
    if (op->use_empty())
      op->erase();
  }
}

/// Whether `nest` is the last user of `tensor`, and the tensor certainly or
/// probably has a single reference.
static bool diesIn(Value tensor, NestOp nest) {
  Block *block = nest->getBlock();
  if (tensor.getParentBlock() != block ||
      !(isa<BlockArgument>(tensor)
            ? isa<LoopLikeOpInterface>(block->getParentOp())
            : isa<NestOp>(tensor.getDefiningOp()) ||
                  isContraction(tensor.getDefiningOp())))
    return false;
  return llvm::all_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = block->findAncestorOpInBlock(*use.getOwner());
    return isa<tensor::DimOp>(use.getOwner()) ||
           (!isConsuming(use) && !nest->isBeforeInBlock(user));
  });
}

/// Lets a map write its result over an input that dies in it, if it reads each
/// element only where it writes. That saves a buffer, and the fetching of that
/// buffer's cache lines.
static void reuseDyingInputs(NestOp nest) {
  if (!isSimple(nest) || nest->getParentOfType<NestOp>())
    return;
  OpBuilder builder(nest);
  for (auto [position, init] : llvm::enumerate(nest.getInitsMutable())) {
    StoreOp store = getCoveringStore(nest, position);
    if (!store || !init.get().getDefiningOp<tensor::EmptyOp>())
      continue;
    for (auto candidate : nest.getOps<tensor::ExtractOp>()) {
      Value input = candidate.getTensor();
      auto reads =
          llvm::filter_to_vector(input.getUsers(), [&](Operation *user) {
            return nest->isAncestor(user);
          });
      auto isInPlace = [&](Operation *user) {
        auto read = dyn_cast<tensor::ExtractOp>(user);
        return read && read->getBlock() == store->getBlock() &&
               read->isBeforeInBlock(store) &&
               llvm::equal(read.getIndices(), store.getIndices());
      };
      if (input.getType() != init.get().getType() ||
          !llvm::all_of(reads, isInPlace) || !diesIn(input, nest) ||
          llvm::any_of(llvm::seq<unsigned>(store.getIndices().size()),
                       [&](unsigned axis) {
                         return traceExtent(builder, input, axis) !=
                                getExtent(builder, init.get(), axis);
                       }))
        continue;
      init.set(input);
      IRRewriter rewriter(nest.getContext());
      for (Operation *read : reads) {
        rewriter.setInsertionPoint(read);
        rewriter.replaceOpWithNewOp<memref::LoadOp>(read, store.getDest(),
                                                    store.getIndices());
      }
      break;
    }
  }
}

/// Makes `loop` copy each small tensor that it yields over the one that it was
/// given. The new tensor then stays inside the iteration, and so on the stack.
static void overwriteSmallState(Operation *loop) {
  if (!isa<scf::ForOp, scf::WhileOp>(loop) || loop->getParentOfType<NestOp>())
    return;
  Block &body = loop->getRegions().back().front();
  Operation *yield = body.getTerminator();
  for (auto [given, next] : llvm::zip(llvm::reverse(body.getArguments()),
                                      llvm::reverse(yield->getOpOperands()))) {
    auto type = dyn_cast<RankedTensorType>(given.getType());
    if (!type || type != next.get().getType() || !isSmallBuffer(type) ||
        llvm::any_of(given.getUses(), isConsuming))
      continue;
    Value origin = skipViews(next.get());
    while (origin.getParentBlock() == &body && getInit(origin))
      origin = skipViews(getInit(origin));
    if (!isFresh(origin) && !origin.getDefiningOp<tensor::FromElementsOp>())
      continue;
    ImplicitLocOpBuilder builder(loop->getLoc(), yield);
    auto copy = [&](ValueRange indices, ValueRange dests) {
      StoreOp::create(builder, arith::AtomicRMWKind::assign,
                      tensor::ExtractOp::create(builder, next.get(), indices),
                      dests[0], indices);
    };
    next.set(buildNest(builder, loop->getLoc(), getExtents(builder, given),
                       given, copy)
                 .getResult(0));
  }
}

namespace {
/// How an op, including its regions, uses a tensor that is defined outside it.
struct Use {
  SmallVector<OpOperand *, 1> consuming;
  bool isRead = false;
  /// Whether the op's block owns the tensor, and this op is its last user.
  bool isLast = false;
};
using Uses = llvm::SmallMapVector<Value, Use, 4>;

class ReferenceCounter {
public:
  /// Inserts the retains and releases of `block`. The block owns one reference
  /// to each of its arguments, its ops' results, and the tensors in
  /// `inherited`.
  void count(Block &block, ArrayRef<Value> inherited);

private:
  void count(Operation *op, Uses &uses);
  void consume(OpOperand &use, bool takesOver);
  void hoistMakeUnique(scf::ForOp loop);

  /// Tensors whose count is known to be 1.
  DenseSet<Value> unique;
};
} // namespace

static Uses getUses(Operation *root) {
  Uses uses;
  root->walk([&](Operation *op) {
    // A `dim` does not keep a buffer alive, since its extents stay readable
    // after its memory is released.
    if (isa<tensor::DimOp>(op))
      return;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isCounted(operand.get()) || !isDefinedOutside(root, operand.get()))
        continue;
      Use &use = uses[operand.get()];
      if (op == root && isConsuming(operand) && !borrows(op))
        use.consuming.push_back(&operand);
      else
        use.isRead = true;
    }
  });
  return uses;
}

void ReferenceCounter::consume(OpOperand &use, bool takesOver) {
  Operation *op = use.getOwner();
  Value tensor = use.get();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (takesOver && unique.contains(tensor))
    return;
  // A nest may run in parallel tasks, which do not update reference counts. An
  // update inside one therefore works on an explicit copy.
  if (updatesOperands(op) && op->getParentOfType<NestOp>()) {
    Value copy = builder.createOrFold<tensor::CastOp>(
        tensor.getType(),
        buildMap(builder, op->getLoc(), getExtents(builder, tensor),
                 getElementTypeOrSelf(tensor), [&](ValueRange indices) {
                   return tensor::ExtractOp::create(builder, tensor, indices);
                 }));
    if (takesOver)
      ReleaseOp::create(builder, tensor);
    return use.set(copy);
  }
  if (!takesOver) {
    RetainOp::create(builder, tensor);
    unique.erase(tensor);
  }
  if (updatesOperands(op))
    use.set(MakeUniqueOp::create(builder, tensor));
}

/// If each iteration makes a carried tensor unique and leaves it so, that is
/// done once before the loop. The tensor then stays at one address.
void ReferenceCounter::hoistMakeUnique(scf::ForOp loop) {
  for (auto [init, argument, yielded, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       loop.getYieldedValues(), loop.getResults())) {
    auto users = argument.getUsers();
    auto first = llvm::find_if(users, llvm::IsaPred<MakeUniqueOp>);
    if (first == users.end() || first->getParentOp() != loop ||
        !unique.contains(yielded) ||
        llvm::any_of(users, llvm::IsaPred<RetainOp, arith::SelectOp>))
      continue;
    Operation *op = *first;
    op->getResult(0).replaceAllUsesWith(argument);
    unique.insert(result);
    if (unique.contains(init.get())) {
      op->erase();
      continue;
    }
    op->moveBefore(loop);
    op->setOperand(0, init.get());
    init.set(op->getResult(0));
  }
}

void ReferenceCounter::count(Operation *op, Uses &uses) {
  ImplicitLocOpBuilder after(op->getLoc(), op->getContext());
  after.setInsertionPointAfter(op);
  if (isa<arith::SelectOp>(op) && isTensor(op->getResult(0))) {
    RetainOp::create(after, op->getResult(0));
    for (Value operand : op->getOperands())
      unique.erase(operand);
  }

  // Exactly one region of a branch runs, so each region can take ownership of
  // the tensors whose last use is the branch.
  bool isBranch = isa<scf::IfOp, scf::IndexSwitchOp>(op) &&
                  llvm::none_of(op->getRegions(),
                                [](Region &region) { return region.empty(); });
  SmallVector<Value> inherited;
  for (auto &[tensor, use] : uses) {
    bool takesOver = use.isLast && !use.isRead;
    for (OpOperand *operand : use.consuming)
      consume(*operand, takesOver && operand == use.consuming.back());
    if (use.isLast && isBranch)
      inherited.push_back(tensor);
    else if (use.isLast && use.isRead)
      ReleaseOp::create(after, tensor);
  }
  for (Region &region : op->getRegions())
    for (Block &block : region)
      count(block, inherited);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    hoistMakeUnique(loop);

  if (givesUniqueTensors(op))
    unique.insert_range(op->getResults());
}

void ReferenceCounter::count(Block &block, ArrayRef<Value> inherited) {
  DenseSet<Value> isInherited(inherited.begin(), inherited.end()), isUsedLater;
  SmallVector<std::pair<Operation *, Uses>, 0> steps;
  for (Operation &op : llvm::reverse(block)) {
    Uses &uses = steps.emplace_back(&op, getUses(&op)).second;
    for (auto &[tensor, use] : uses)
      use.isLast =
          isUsedLater.insert(tensor).second &&
          (tensor.getParentBlock() == &block || isInherited.contains(tensor));
  }

  OpBuilder builder(block.getParentOp()->getContext());
  auto releaseUnused = [&](ValueRange values) {
    for (Value value : values)
      if (isCounted(value) && !isUsedLater.contains(value))
        ReleaseOp::create(builder, value.getLoc(), value);
  };
  builder.setInsertionPointToStart(&block);
  releaseUnused(block.getArguments());
  releaseUnused(inherited);
  for (auto &[op, uses] : llvm::reverse(steps)) {
    builder.setInsertionPointAfter(op);
    count(op, uses);
    releaseUnused(op->getResults());
  }
}

namespace {
struct CountReferencesPass
    : autodiff::impl::CountReferencesPassBase<CountReferencesPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    WalkResult result = function.walk([](Block *block) {
      Operation *last = block->empty() ? nullptr : &block->back();
      auto usesTensors = [](Operation *op) {
        return WalkResult(failure(llvm::any_of(op->getOperands(), isTensor)));
      };
      if (!last || !last->hasSuccessors() ||
          !block->getParent()->walk(usesTensors).wasInterrupted())
        return WalkResult::advance();
      last->emitOpError("is unstructured control flow around tensors, which "
                        "cannot be compiled; use the scf dialect");
      return WalkResult::interrupt();
    });
    if (result.wasInterrupted())
      return signalPassFailure();

    if (reuse)
      function.walk(reuseDyingInputs);
    if (smallState)
      function.walk(overwriteSmallState);
    privatizeFreshTensors(function);
    for (Block &block : function.getBody())
      ReferenceCounter().count(block, /*inherited=*/{});
  }
};
} // namespace
