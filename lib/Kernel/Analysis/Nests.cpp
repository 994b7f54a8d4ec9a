//===- Nests.cpp - Queries and small edits on nests -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"

#include "autodiff/Kernel/Analysis/Variation.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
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

SmallVector<Access> kernel::getAccesses(NestOp nest) {
  SmallVector<Access> accesses;
  nest.getBody()->walk([&](Operation *op) {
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
    return isa<StoreOp, CheckOp, scf::IfOp, memref::PrefetchOp>(op) ||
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
    return !inner.getNumResults() && matchRowLoop(inner);
  });
}

std::optional<Access> kernel::matchRowLoop(NestOp nest) {
  if (!nest.getNumLoops() || !nest.getOrdered().empty() ||
      ShapedType::isStatic(nest.getStaticExtents()[0]))
    return std::nullopt;
  auto length = nest.getDynamicExtents()[0].getDefiningOp<arith::SubIOp>();
  auto getBound = [](Value bound) {
    auto cast = bound.getDefiningOp<arith::IndexCastOp>();
    return cast ? Access::get(cast.getIn().getDefiningOp()) : std::nullopt;
  };
  std::optional<Access> start =
      length ? getBound(length.getRhs()) : std::nullopt;
  std::optional<Access> end = length ? getBound(length.getLhs()) : std::nullopt;
  if (!start || !end || start->getBase() != end->getBase() ||
      start->getIndices().size() != 1)
    return std::nullopt;
  auto next = end->getIndices()[0].getDefiningOp<arith::AddIOp>();
  return next && next.getLhs() == start->getIndices()[0] &&
                 isOneInteger(next.getRhs())
             ? start
             : std::nullopt;
}

bool kernel::isFresh(Value tensor) {
  return isa_and_present<tensor::EmptyOp, tensor::SplatOp>(
      tensor.getDefiningOp());
}

bool kernel::isView(Operation *op) {
  return isa_and_present<ReshapeOp, tensor::CastOp>(op);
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
  return isa<NestOp, ReshapeOp, tensor::CastOp, tensor::InsertOp, scf::ForOp,
             scf::WhileOp>(op) ||
         op->hasTrait<OpTrait::IsTerminator>();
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

std::optional<Contraction> kernel::matchContraction(NestOp nest) {
  SmallVector<Access> accesses = getAccesses(nest);
  StoreOp store = accesses.size() == 3 ? accesses[2].getStore() : nullptr;
  if (!store || store.getKind() != arith::AtomicRMWKind::addf ||
      !isa<Float32Type, Float64Type>(store.getValue().getType()) ||
      !nest.getOrdered().empty())
    return std::nullopt;
  auto product = store.getValue().getDefiningOp<arith::MulFOp>();
  if (!product || product.getLhs() == product.getRhs())
    return std::nullopt;
  for (Operation &op : *nest.getBody()) {
    bool isFactor = &op == product.getLhs().getDefiningOp() ||
                    &op == product.getRhs().getDefiningOp();
    if (isFactor != (&op == accesses[0].getOp() || &op == accesses[1].getOp()))
      return std::nullopt;
    if (op.getNumRegions() ||
        !(isFactor || &op == store || isMemoryEffectFree(&op)))
      return std::nullopt;
  }
  for (Value inductionVar : nest.getInductionVars()) {
    Variations variations(nest, inductionVar);
    for (Access access : accesses)
      for (Value index : access.getIndices())
        if (variations[index].kind == Variation::Arbitrary)
          return std::nullopt;
  }
  return Contraction{accesses[0], accesses[1], accesses[2]};
}

size_t kernel::countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

/// The cost of an op that expands to a polynomial or a library call.
static constexpr int64_t functionCost = 20;

static int64_t getOwnCost(Operation *op) {
  if (op->getNumResults() != 1 || op->getResult(0).getType().isIndex() ||
      Access::get(op))
    return 0;
  if (isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
          arith::RemUIOp, math::SqrtOp, math::RsqrtOp>(op))
    return 8;
  if (isa<math::AbsFOp, math::CopySignOp, math::FmaOp, math::FloorOp,
          math::CeilOp, complex::ReOp, complex::ImOp, complex::CreateOp>(op))
    return 1;
  return isa_and_present<math::MathDialect, complex::ComplexDialect>(
             op->getDialect())
             ? functionCost
             : 1;
}

size_t kernel::estimateCodeSize(Operation *root) {
  constexpr size_t functionSize = 12;
  size_t size = 0;
  root->walk([&](Operation *op) {
    bool isFunction =
        getOwnCost(op) == functionCost &&
        !isa<complex::AddOp, complex::SubOp, complex::MulOp, complex::NegOp,
             complex::ConjOp, complex::ConstantOp>(op);
    size += isFunction ? functionSize : 1;
  });
  return size;
}

int64_t kernel::getArithmeticCost(Operation *root) {
  int64_t cost = 0;
  for (Region &region : root->getRegions())
    region.walk([&](Operation *op) { cost += getOwnCost(op); });
  return cost;
}

std::optional<int64_t> kernel::getStaticVolume(ArrayRef<int64_t> extents) {
  int64_t volume = 1;
  for (int64_t extent : extents)
    if (ShapedType::isDynamic(extent) ||
        llvm::MulOverflow(volume, extent, volume))
      return std::nullopt;
  return volume;
}

double kernel::estimateVolume(ArrayRef<int64_t> extents) {
  constexpr int64_t typicalExtent = 256;
  double volume = 1;
  for (int64_t extent : extents)
    volume *= double(ShapedType::isStatic(extent) ? extent : typicalExtent);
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
  moved.setContraction(nest.getContraction());
  moved.getRegion().takeBody(nest.getRegion());
  return moved;
}
