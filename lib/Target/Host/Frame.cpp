//===- Frame.cpp - Values that a function keeps in memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Frame.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

size_t kernel::countWords(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer ? 3 + 2 * buffer.getRank() : 1;
}

bool Frame::canHold(Type type) {
  return isa<MemRefType, IntegerType, IndexType, FloatType, ComplexType>(type);
}

Frame::Slot Frame::addSlot(Type type) {
  constexpr int64_t alignment = 16;
  if (!buffer) {
    auto builder = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                      &function.front());
    Value size = arith::ConstantIndexOp::create(builder, 0);
    buffer = AllocOp::create(
        builder, MemRefType::get(ShapedType::kDynamic, builder.getI8Type()),
        size, /*fill=*/Value());
    spillOps.insert(buffer);
  }
  Slot slot{type, numBytes};
  numBytes +=
      llvm::alignTo(isa<MemRefType>(type) ? countWords(type) * sizeof(int64_t)
                                          : getElementBytes(type),
                    alignment);
  return slot;
}

Value Frame::buildAddress(OpBuilder &builder, Location loc, Slot slot) {
  return buildView(builder, loc, buffer, /*shape=*/{}, slot.type,
                   arith::ConstantIndexOp::create(builder, loc, slot.offset));
}

void Frame::store(OpBuilder &builder, Value value, Slot slot) {
  memref::StoreOp::create(builder, value.getLoc(), value,
                          buildAddress(builder, value.getLoc(), slot));
}

Value Frame::load(OpBuilder &builder, Location loc, Slot slot) {
  return memref::LoadOp::create(builder, loc, buildAddress(builder, loc, slot));
}

Value Frame::reload(Value value, Operation *user) {
  OpBuilder builder(user);
  auto [entry, isNew] = slots.try_emplace(value);
  if (isNew) {
    entry->second = addSlot(value.getType());
    OpBuilder::InsertionGuard guard(builder);
    if (isa<BlockArgument>(value) &&
        value.getParentBlock() == buffer->getBlock())
      builder.setInsertionPointAfter(buffer);
    else
      builder.setInsertionPointAfterValue(value);
    store(builder, value, entry->second);
    Operation *stored = builder.getInsertionPoint()->getPrevNode();
    spillOps.insert(stored);
    spillOps.insert(stored->getPrevNode());
  }
  return load(builder, value.getLoc(), entry->second);
}

void Frame::finish() {
  if (!buffer)
    return;
  OpBuilder builder(buffer);
  buffer.getSizes().front().getDefiningOp<arith::ConstantOp>().setValueAttr(
      builder.getIndexAttr(numBytes));
  for (auto exit : function.getOps<func::ReturnOp>()) {
    builder.setInsertionPoint(exit);
    ReleaseOp::create(builder, exit.getLoc(), buffer);
  }
}

//===----------------------------------------------------------------------===//
// Loops and branches
//===----------------------------------------------------------------------===//

namespace {
/// A slot for each of the values that control flow passes along one edge.
class EdgeSlots {
public:
  EdgeSlots(Frame &frame, TypeRange types) : frame(frame) {
    for (Type type : types)
      slots.push_back(frame.addSlot(type));
  }

  /// Replaces the last operands of `op` by stores before it.
  void send(Operation *op) {
    OpBuilder builder(op);
    assert(op->getNumOperands() >= slots.size() &&
           "expected an operand for each slot");
    unsigned first = op->getNumOperands() - slots.size();
    for (auto [value, slot] :
         llvm::zip_equal(op->getOperands().drop_front(first), slots))
      frame.store(builder, value, slot);
    op->eraseOperands(first, slots.size());
  }

  /// Replaces the last arguments of `block` by loads at its start.
  void receive(Block *block) {
    unsigned first = block->getNumArguments() - slots.size();
    load(OpBuilder::atBlockBegin(block),
         block->getArguments().drop_front(first));
    block->eraseArguments(first, slots.size());
  }

  /// Replaces the uses of `values` by loads.
  void load(OpBuilder builder, ValueRange values) {
    for (auto [value, slot] : llvm::zip_equal(values, slots))
      if (!value.use_empty())
        value.replaceAllUsesWith(frame.load(builder, value.getLoc(), slot));
  }

private:
  Frame &frame;
  SmallVector<Frame::Slot> slots;
};
} // namespace

void kernel::passThroughFrame(Operation *op, Frame &frame, size_t maxWords) {
  if (!isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(op))
    return;
  SmallVector<Type> types(op->getResultTypes());
  llvm::append_range(types, op->getOperandTypes());
  auto getWords = [](TypeRange passed) {
    return llvm::sum_of(llvm::map_range(passed, countWords), size_t(0));
  };
  if (std::max(getWords(op->getResultTypes()),
               getWords(op->getOperandTypes())) <= maxWords ||
      !llvm::all_of(types, Frame::canHold))
    return;

  EdgeSlots results(frame, op->getResultTypes());
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    EdgeSlots entering(frame, op->getOperandTypes());
    entering.send(op);
    entering.send(loop.getYieldOp());
    entering.receive(loop.getBeforeBody());
    results.send(loop.getConditionOp());
    results.receive(loop.getAfterBody());
  } else {
    for (Region &region : op->getRegions())
      results.send(region.front().getTerminator());
    if (auto counted = dyn_cast<scf::ForOp>(op)) {
      results.send(op);
      results.receive(counted.getBody());
    }
  }

  OpBuilder builder(op);
  Operation *rebuilt = builder.insert(Operation::create(
      op->getLoc(), op->getName(), /*resultTypes=*/{}, op->getOperands(),
      op->getRawDictionaryAttrs(), op->getPropertiesStorage(),
      /*successors=*/{}, op->getNumRegions()));
  for (auto [to, from] :
       llvm::zip_equal(rebuilt->getRegions(), op->getRegions()))
    to.takeBody(from);
  results.load(builder, op->getResults());
  op->erase();
}
