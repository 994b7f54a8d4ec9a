//===- SplitBlocks.cpp - Cutting long blocks into functions ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// LLVM's scheduler and register allocator take time quadratic in the size of a
// function, so long blocks are outlined in pieces. A gradient keeps many values
// live from start to end. The pieces pass those through memory, since passing
// them as arguments would keep the caller just as large.
//
//===----------------------------------------------------------------------===//

#include "Frame.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SPLITBLOCKSPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Estimates the code size of `root`: its ops, and the arguments of its calls.
static size_t measure(Operation *root) {
  size_t size = estimateCodeSize(root);
  root->walk([&](Operation *op) {
    if (isa<func::CallOp, LaunchOp>(op))
      size += op->getNumOperands();
    if (auto product = dyn_cast<ContractOp>(op))
      size += product.getClosure().size();
    // Loading or storing a buffer descriptor in a frame moves several words.
    if (isa<memref::LoadOp, memref::StoreOp>(op))
      size += countWords(getElementTypeOrSelf(
                  op->getOperand(isa<memref::StoreOp>(op)))) -
              1;
  });
  return size;
}

/// Whether `op` is glue code, which has no control flow or floating-point
/// result and only passes buffers to kernels.
static bool isGlue(Operation &op) {
  return !op.getNumRegions() &&
         llvm::none_of(op.getResultTypes(),
                       llvm::IsaPred<FloatType, ComplexType>);
}

static bool canSplit(Block &block) {
  // A constant, or a value of an inner block, never goes through the frame.
  auto canPass = [&](Value value) {
    Block *own = value.getParentBlock();
    return Frame::canHold(value.getType()) ||
           matchPattern(value, m_Constant()) ||
           (own != &block && block.findAncestorOpInBlock(*own->getParentOp()));
  };
  auto canMove = [&](Operation *op) {
    return WalkResult(success(!isa<memref::AllocaOp>(op) &&
                              (op->getParentOfType<NestOp>() ||
                               llvm::all_of(op->getOperands(), canPass))));
  };
  return isa<func::FuncDialect, scf::SCFDialect>(
             block.getParentOp()->getDialect()) &&
         block.getParent()->hasOneBlock() &&
         !block.walk(canMove).wasInterrupted();
}

namespace {
class Splitter {
public:
  Splitter(Block &block, Frame &frame, SymbolTable &symbols,
           size_t &numFunctions)
      : block(block), frame(frame), symbols(symbols),
        numFunctions(numFunctions) {}

  /// Outlines each nest into a function, so that equal nests can later share
  /// one.
  void outlineNests();
  void cut(size_t pieceSize);

private:
  /// Replaces the ops from `first` to `last` by a call, whose arguments are all
  /// that they use.
  void outline(Operation *first, Operation *last, StringRef kind);
  /// Makes the ops from `first` to `last` load their inputs from the frame.
  void loadInputs(Operation *first, Operation *last);

  Block &block;
  Frame &frame;
  SymbolTable &symbols;
  size_t &numFunctions;
};
} // namespace

void Splitter::outline(Operation *first, Operation *last, StringRef kind) {
  Location loc = first->getLoc();
  OpBuilder builder(first);
  // The function is built in place, where it sees what it uses.
  auto function = func::FuncOp::create(
      builder, loc, (kind + "." + Twine(numFunctions++)).str(),
      builder.getFunctionType({}, {}));
  function.setPrivate();
  function->setAttr(outlinedAttrName, builder.getUnitAttr());
  Block *body = function.addEntryBlock();
  body->getOperations().splice(body->end(), block.getOperations(),
                               first->getIterator(),
                               std::next(last->getIterator()));
  builder.setInsertionPointToEnd(body);
  func::ReturnOp::create(builder, loc);
  if (llvm::all_of(*body, isGlue))
    function->setAttr(glueAttrName, builder.getUnitAttr());
  SmallVector<Value> captures = isolate(function.getBody());
  function.setType(builder.getFunctionType(body->getArgumentTypes(), {}));

  builder.setInsertionPointAfter(function);
  auto parent = function->getParentOfType<func::FuncOp>();
  function->remove();
  symbols.insert(function, parent->getIterator());
  func::CallOp::create(builder, loc, function, captures);
}

void Splitter::outlineNests() {
  for (NestOp nest : llvm::to_vector(block.getOps<NestOp>()))
    outline(nest, nest, "nest");
}

void Splitter::loadInputs(Operation *first, Operation *last) {
  DenseSet<Operation *> members;
  DenseMap<Value, Value> loaded;
  for (Operation *op = first; op != last->getNextNode();
       op = op->getNextNode()) {
    members.insert(op);
    if (frame.isSpillOp(op))
      continue;
    op->walk([&](Operation *inner) {
      for (OpOperand &use : inner->getOpOperands()) {
        Value value = use.get();
        if (!isDefinedOutside(op, value) || matchPattern(value, m_Constant()) ||
            members.contains(value.getDefiningOp()) || frame.isBuffer(value))
          continue;
        Value &copy = loaded[value];
        if (!copy)
          copy = frame.reload(value, op);
        use.set(copy);
      }
    });
  }
}

void Splitter::cut(size_t pieceSize) {
  // Constants stay behind, and each piece copies those that it uses.
  SmallVector<Operation *> ops;
  for (Operation &op : llvm::make_early_inc_range(block.without_terminator())) {
    if (!op.hasTrait<OpTrait::ConstantLike>())
      ops.push_back(&op);
    else if (!ops.empty())
      op.moveBefore(ops.front());
  }
  if (ops.empty())
    return;
  ImplicitLocOpBuilder builder(ops.front()->getLoc(), ops.front());

  // Placeholder ops mark the boundaries of the pieces, since loads and stores
  // will be inserted at their ends.
  auto buildFence = [&](Operation *before) -> Operation * {
    builder.setInsertionPoint(before);
    return arith::ConstantIndexOp::create(builder, 0);
  };
  SmallVector<Operation *> fences;
  size_t filled = pieceSize;
  for (Operation *op : ops) {
    if (filled >= pieceSize && !frame.isSpillOp(op)) {
      fences.push_back(buildFence(op));
      filled = 0;
    }
    filled += measure(op);
    // A buffer's descriptor is likely to pass through the frame.
    for (Type type : op->getResultTypes())
      if (isa<MemRefType>(type))
        filled += countWords(type);
  }
  Operation *terminator = block.getTerminator();
  fences.push_back(buildFence(terminator));

  auto pieces = llvm::zip(fences, llvm::drop_begin(fences));
  for (auto [start, end] : pieces)
    loadInputs(start->getNextNode(), end->getPrevNode());
  loadInputs(terminator, terminator);
  for (auto [start, end] : pieces)
    outline(start->getNextNode(), end->getPrevNode(), "piece");
  for (Operation *fence : fences)
    fence->erase();
}

namespace {
struct SplitBlocksPass : autodiff::impl::SplitBlocksPassBase<SplitBlocksPass> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    size_t numFunctions = 0;
    // Outlined tasks are skipped: they may not allocate a frame, and their
    // nests are already short.
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (!function->hasAttr(outlinedAttrName))
        split(function, symbols, numFunctions);
  }

  void split(func::FuncOp function, SymbolTable &symbols,
             size_t &numFunctions) {
    Frame frame(function);
    function.walk([&](Operation *op) {
      if (!op->getParentOfType<NestOp>())
        passThroughFrame(op, frame, maxCarried);
    });

    // Inner blocks are split first, which shrinks the blocks around them.
    SmallVector<Block *> blocks;
    function.walk([&](Block *block) {
      Operation *parent = block->getParentOp();
      if (!isa<NestOp>(parent) && !parent->getParentOfType<NestOp>())
        blocks.push_back(block);
    });
    for (Block *block : blocks) {
      auto isLong = [&] {
        size_t size = 0;
        for (Operation &op : *block)
          size += measure(&op);
        return size > maxSize;
      };
      if (!isLong() || !canSplit(*block))
        continue;
      Splitter splitter(*block, frame, symbols, numFunctions);
      splitter.outlineNests();
      if (isLong())
        splitter.cut(maxSize / 8);
    }
    frame.finish();
  }
};
} // namespace
