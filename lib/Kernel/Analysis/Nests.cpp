//===- Nests.cpp - Queries and small edits on nests -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

std::optional<Access> Access::get(Operation *op) {
  if (isa_and_present<tensor::ExtractOp, memref::LoadOp, StoreOp>(op))
    return Access(op);
  return std::nullopt;
}

void Access::redirect(Value base, ValueRange indices) const {
  SmallVector<Value> operands = op->getOperands().take_front(getBasePosition());
  operands.push_back(base);
  llvm::append_range(operands, indices);
  op->setOperands(operands);
}

SmallVector<Access> kernel::getAccesses(Operation *root) {
  SmallVector<Access> accesses;
  root->walk([&](Operation *op) {
    if (std::optional<Access> access = Access::get(op))
      accesses.push_back(*access);
  });
  return accesses;
}

bool kernel::isDefinedOutside(Operation *op, Value value) {
  return !op->isAncestor(value.getParentRegion()->getParentOp());
}

bool kernel::isLeaf(NestOp nest) {
  return !nest.getBody()
              ->walk([](NestOp) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

static bool isSimpleExcept(NestOp nest, function_ref<bool(NestOp)> mayHold) {
  auto isAllowed = [&](Operation *op) {
    if (auto inner = dyn_cast<NestOp>(op))
      return mayHold(inner);
    if (auto load = dyn_cast<memref::LoadOp>(op))
      return load.getMemRefType().getLayout().isIdentity();
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>))
      return false;
    return isa<StoreOp, CheckOp, SparseRowOp, scf::IfOp, memref::PrefetchOp>(
               op) ||
           (!op->getNumRegions() && isMemoryEffectFree(op));
  };
  return !nest.getBody()
              ->walk([&](Operation *op) {
                return WalkResult(success(isAllowed(op)));
              })
              .wasInterrupted();
}

bool kernel::isSimple(NestOp nest) {
  return isSimpleExcept(nest, [](NestOp) { return false; });
}

bool kernel::isSimpleByRows(NestOp nest) {
  return isSimpleExcept(nest, [](NestOp inner) {
    return !inner.getNumResults() && getSparseRow(inner);
  });
}

SparseRowOp kernel::getSparseRow(NestOp nest) {
  if (!nest.getNumLoops() || !nest.getOrdered().empty() ||
      ShapedType::isStatic(nest.getStaticExtents()[0]))
    return nullptr;
  return nest.getDynamicExtents()[0].getDefiningOp<SparseRowOp>();
}

bool kernel::isContraction(Operation *op) {
  return isa_and_present<linalg::LinalgOp>(op);
}

bool kernel::isFresh(Value tensor) {
  return isa_and_present<tensor::EmptyOp, tensor::SplatOp>(
      tensor.getDefiningOp());
}

bool kernel::isView(Operation *op) {
  return isa_and_present<ReshapeOp, tensor::CastOp, tensor::ExtractSliceOp>(op);
}

Value kernel::skipViews(Value tensor) {
  while (isView(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

SmallVector<OpOperand *> kernel::getAliasUses(Value tensor) {
  SmallVector<Value> aliases = {skipViews(tensor)};
  SmallVector<OpOperand *> uses;
  while (!aliases.empty()) {
    for (OpOperand &use : aliases.pop_back_val().getUses()) {
      if (isView(use.getOwner()))
        aliases.push_back(use.getOwner()->getResult(0));
      else
        uses.push_back(&use);
    }
  }
  return uses;
}

bool kernel::isConsuming(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    return callee && !callee.isExternal();
  }
  if (auto contraction = dyn_cast<linalg::LinalgOp>(op))
    return contraction.isDpsInit(&use);
  return isView(op) ||
         isa<MakeUniqueOp, NestOp, tensor::InsertOp, scf::ForOp, scf::WhileOp>(
             op) ||
         op->hasTrait<OpTrait::IsTerminator>();
}

bool kernel::updatesOperands(Operation *op) {
  return isa<NestOp, tensor::InsertOp>(op) || isContraction(op);
}

bool kernel::givesUniqueTensors(Operation *op) {
  return op && (updatesOperands(op) ||
                isa<LibraryOp, MakeUniqueOp, tensor::EmptyOp,
                    tensor::FromElementsOp, tensor::SplatOp>(op));
}

StoreOp kernel::getCoveringStore(NestOp nest, unsigned position) {
  Value dest = nest.getDestinations()[position];
  auto store =
      dest.hasOneUse() ? dyn_cast<StoreOp>(*dest.user_begin()) : nullptr;
  if (!store || store->getParentOp() != nest)
    return nullptr;
  OpBuilder builder(nest);
  Extents loops = nest.getExtents();
  Extents shape = getExtents(builder, nest.getInits()[position]);
  llvm::SmallBitVector isUsed(loops.size());
  for (auto [index, extent] : llvm::zip_equal(store.getIndices(), shape)) {
    if (isOneInteger(extent))
      continue;
    auto loop = dyn_cast<BlockArgument>(index);
    if (!loop || loop.getOwner() != nest.getBody() ||
        isUsed[loop.getArgNumber()] || loops[loop.getArgNumber()] != extent)
      return nullptr;
    isUsed.set(loop.getArgNumber());
  }
  return isUsed.all() ? store : nullptr;
}

StoreOp kernel::matchMap(NestOp nest) {
  if (nest.getNumResults() != 1)
    return nullptr;
  StoreOp store = getCoveringStore(nest, 0);
  if (!store || store.getKind() != arith::AtomicRMWKind::assign ||
      !isSimple(nest) || !isMemoryEffectFree(nest))
    return nullptr;
  return store;
}

std::optional<int64_t> kernel::getStaticVolume(ArrayRef<int64_t> extents) {
  int64_t volume = 1;
  for (int64_t extent : extents)
    if (ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(volume, extent, volume))
      return std::nullopt;
  return volume;
}

int64_t kernel::getElementBytes(Type elementType) {
  if (auto complex = dyn_cast<ComplexType>(elementType))
    return 2 * getElementBytes(complex.getElementType());
  unsigned bits = elementType.isIndex() ? IndexType::kInternalStorageBitWidth
                                        : elementType.getIntOrFloatBitWidth();
  return llvm::PowerOf2Ceil(llvm::divideCeil(bits, CHAR_BIT));
}

OpFoldResult kernel::traceExtent(OpBuilder &builder, Value tensor,
                                 unsigned axis) {
  auto argument = dyn_cast<BlockArgument>(tensor);
  auto loop = dyn_cast<scf::ForOp>(argument ? argument.getOwner()->getParentOp()
                                            : tensor.getDefiningOp());
  if (!loop || !cast<ShapedType>(tensor.getType()).isDynamicDim(axis))
    return getExtent(builder, tensor, axis);
  OpOperand *init = argument ? loop.getTiedLoopInit(argument)
                             : loop.getTiedLoopInit(cast<OpResult>(tensor));
  BlockArgument carried = loop.getTiedLoopRegionIterArg(init);
  OpFoldResult first = traceExtent(builder, init->get(), axis);
  OpFoldResult next =
      getExtent(builder, loop.getTiedLoopYieldedValue(carried)->get(), axis);
  return next == first || next == getExtent(builder, carried, axis)
             ? first
             : getExtent(builder, tensor, axis);
}

SmallVector<Value> kernel::getDynamicSizes(OpBuilder &builder, Value shaped,
                                           ShapedType type) {
  SmallVector<Value> sizes;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      sizes.push_back(getValueOrCreateConstantIndexOp(
          builder, shaped.getLoc(), getExtent(builder, shaped, axis)));
  return sizes;
}

Value kernel::buildEmptyLike(OpBuilder &builder, Location loc, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  return tensor::EmptyOp::create(builder, loc, type,
                                 getDynamicSizes(builder, tensor, type));
}

void kernel::setExtents(NestOp nest, ArrayRef<OpFoldResult> extents) {
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  nest.getDynamicExtentsMutable().assign(dynamicExtents);
  nest.setStaticExtents(staticExtents);
}

void kernel::eraseLoop(NestOp nest, unsigned loop, Value index) {
  assert(loop < nest.getNumLoops() && "expected a loop, not a destination");
  Extents extents = nest.getExtents();
  extents.erase(extents.begin() + loop);
  setExtents(nest, extents);
  nest.getBody()->getArgument(loop).replaceAllUsesWith(index);
  nest.getBody()->eraseArgument(loop);

  SmallVector<int64_t> ordered;
  for (int64_t other : nest.getOrdered())
    if (other != loop)
      ordered.push_back(other - (other > loop));
  if (ordered.empty())
    nest.removeOrderedAttr();
  else
    nest.setOrdered(ordered);
}

NestOp kernel::moveBodyToNewNest(OpBuilder &builder, NestOp nest,
                                 ValueRange inits) {
  assert(nest.getBody()->getNumArguments() ==
             nest.getNumLoops() + inits.size() &&
         "the body must have one destination for each new init");
  auto moved = NestOp::create(builder, nest.getLoc(), nest.getExtents(), inits,
                              nest.getOrdered());
  moved.getRegion().takeBody(nest.getRegion());
  return moved;
}
