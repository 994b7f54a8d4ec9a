//===- Cells.cpp - Variables that hold tensors ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cells.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/Raising/Raising.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using bufferization::MaterializeInDestinationOp;

Value raising::createCell(ImplicitLocOpBuilder &b, RankedTensorType type) {
  Type cell = MemRefType::get(type.getShape(), type.getElementType());
  return UnrealizedConversionCastOp::create(b, cell, ValueRange()).getResult(0);
}

bool raising::isCell(Value value) {
  auto declaration = value.getDefiningOp<UnrealizedConversionCastOp>();
  return declaration && declaration.getInputs().empty() &&
         isa<MemRefType>(value.getType());
}

Value raising::readCell(ImplicitLocOpBuilder &b, Value cell) {
  return convertAtBorder(b, cell, getRaisedType(cell.getType()));
}

void raising::writeCell(ImplicitLocOpBuilder &b, Value cell, Value tensor) {
  storeTensor(b, castTo(b, tensor, getRaisedType(cell.getType())), cell);
}

/// A cell with one element holds that element, and not a tensor.
static bool isScalarCell(Value cell) {
  return llvm::all_of(cast<MemRefType>(cell.getType()).getShape(),
                      [](int64_t size) { return size == 1; });
}

namespace {
class Promoter {
public:
  explicit Promoter(bool onlyScalars) : onlyScalars(onlyScalars) {}

  void promote(Block &block);

private:
  bool isPromoted(Value value) const {
    return raising::isCell(value) && (!onlyScalars || isScalarCell(value));
  }
  Value getCurrent(ImplicitLocOpBuilder &b, Value cell);
  void promoteAccess(Operation *op);
  void thread(Operation *op);

  bool onlyScalars;
  DenseMap<Value, Value> current;
};
} // namespace

/// A cell that has not been written yet holds anything of its type.
Value Promoter::getCurrent(ImplicitLocOpBuilder &b, Value cell) {
  if (Value value = current.lookup(cell))
    return value;
  auto type = cast<RankedTensorType>(getRaisedType(cell.getType()));
  if (isScalarCell(cell))
    return buildScalarZero(b, b.getLoc(), type.getElementType());
  return tensor::EmptyOp::create(
      b, type,
      SmallVector<Value>(type.getNumDynamicDims(), Index(b, 0).getValue()));
}

/// The one element of `tensor`.
static Value getOnlyElement(ImplicitLocOpBuilder &b, Value tensor) {
  if (auto list = tensor.getDefiningOp<tensor::FromElementsOp>())
    return list.getElements().front();
  auto type = cast<RankedTensorType>(tensor.getType());
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return buildScalarZero(b, b.getLoc(), type.getElementType());
  return tensor::ExtractOp::create(
      b, tensor, SmallVector<Value>(type.getRank(), Index(b, 0).getValue()));
}

void Promoter::promoteAccess(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value cell =
      op->getOperand(isa<memref::StoreOp, MaterializeInDestinationOp>(op));
  bool isScalar = isScalarCell(cell);
  if (auto load = dyn_cast<memref::LoadOp>(op)) {
    Value value = getCurrent(b, cell);
    load.replaceAllUsesWith(
        isScalar ? value
                 : tensor::ExtractOp::create(b, value, load.getIndices()));
  } else if (auto read = dyn_cast<bufferization::ToTensorOp>(op)) {
    Value value = getCurrent(b, cell);
    read.replaceAllUsesWith(
        isScalar ? tensor::FromElementsOp::create(b, read.getType(), value)
                 : value);
  } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
    Value value = store.getValue();
    if (!isScalar)
      value = tensor::InsertOp::create(b, value, getCurrent(b, cell),
                                       store.getIndices());
    current[cell] = value;
  } else {
    current[cell] =
        isScalar ? getOnlyElement(b, op->getOperand(0)) : op->getOperand(0);
  }
  op->erase();
}

/// Makes the loop or branch `op` carry the cells that it writes.
void Promoter::thread(Operation *op) {
  SetVector<Value> cells;
  op->walk([&](Operation *inner) {
    if (!isa<memref::StoreOp, MaterializeInDestinationOp>(inner))
      return;
    Value cell = inner->getOperand(1);
    if (isPromoted(cell) && !op->isAncestor(cell.getDefiningOp()))
      cells.insert(cell);
  });
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto getAll = [&] {
    return llvm::map_to_vector(cells,
                               [&](Value cell) { return getCurrent(b, cell); });
  };
  SmallVector<Value> inits = getAll();
  bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
  if (isLoop)
    op->insertOperands(op->getNumOperands(), inits);
  for (Region &region : op->getRegions()) {
    if (region.empty() && cells.empty())
      continue;
    if (region.empty())
      scf::IfOp::ensureTerminator(region, b, op->getLoc());
    for (auto [cell, init] : llvm::zip_equal(cells, inits))
      current[cell] =
          isLoop ? region.addArgument(init.getType(), cell.getLoc()) : init;
    promote(region.front());
    Operation &terminator = region.front().back();
    terminator.insertOperands(terminator.getNumOperands(), getAll());
  }
  if (cells.empty())
    return;
  op = appendResults(op, TypeRange(ValueRange(inits)));
  for (auto [cell, result] :
       llvm::zip_equal(cells, op->getResults().take_back(cells.size())))
    current[cell] = result;
}

void Promoter::promote(Block &block) {
  SmallVector<Operation *> declarations;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (op.getNumResults() == 1 && isPromoted(op.getResult(0)))
      declarations.push_back(&op);
    else if (llvm::any_of(op.getOperands(),
                          [&](Value x) { return isPromoted(x); }))
      promoteAccess(&op);
    else if (hasChannels(&op))
      thread(&op);
    else
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          promote(inner);
  }
  for (Operation *declaration : declarations) {
    current.erase(declaration->getResult(0));
    declaration->erase();
  }
}

void raising::promoteCells(func::FuncOp function, bool onlyScalars) {
  for (Block &block : function.getBody())
    Promoter(onlyScalars).promote(block);
  eraseDeadOps(function);
}
