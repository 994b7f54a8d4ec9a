//===- Epilogues.cpp - Nests that run on a product's tiles ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Epilogues.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Runtime/Support.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// A tile of shorter rows is too small for the hardware to prefetch the nest's
/// other arrays.
static constexpr int64_t minColumns = 128;
/// A smaller matrix stays in the cache, and its nest gains from static extents.
static constexpr int64_t minElements = 32 << 10;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

/// Follows the views of `buffer` to their source.
static Value getRoot(Value buffer) {
  while (isa_and_present<ViewOp, memref::CastOp, memref::SubViewOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// Whether `op` is one matrix product, into contiguous rows of `columns`.
static bool hasRowsOf(ContractOp op, int64_t columns) {
  // For each operand, whether some row or some column steps through it.
  bool isInRows[2] = {}, isInColumns[2] = {};
  int64_t found = 1;
  for (ValueRange loop = op.getLoops(); !loop.empty();
       loop = loop.drop_front(4)) {
    std::optional<int64_t> extent = getConstantIntValue(loop[0]),
                           stride = getConstantIntValue(loop[3]);
    if (extent == 1 || stride == 0)
      continue;
    bool isColumn = stride && *stride < columns;
    if (isColumn)
      found *= extent.value_or(0);
    for (int operand : {0, 1})
      (isColumn ? isInColumns : isInRows)[operand] |=
          !isZeroInteger(loop[1 + operand]);
  }
  return found == columns && isInRows[0] != isInColumns[0] &&
         isInRows[1] != isInColumns[1];
}

/// Whether each iteration of `nest` accesses the element of `matrix` that has
/// its own row-major position.
static bool isOwnElement(NestOp nest, Access access, Value matrix) {
  Value base = access.getBase();
  for (Value buffer = base; buffer != matrix;) {
    auto view = buffer.getDefiningOp<ViewOp>();
    if (!view || view.getOffset() ||
        getElementTypeOrSelf(view) != getElementTypeOrSelf(matrix))
      return false;
    buffer = view.getSource();
  }
  OpBuilder builder(nest);
  return llvm::equal(access.getIndices(), nest.getInductionVars()) &&
         llvm::equal(llvm::drop_begin(getExtents(builder, base)),
                     llvm::drop_begin(nest.getExtents()));
}

/// Whether `store` adds up each column of `nest`, in a buffer that the nest
/// does not otherwise access.
static bool sumsColumns(NestOp nest, StoreOp store) {
  ValueRange indices = store.getIndices();
  return store.getKind() == AtomicRMWKind::addf && !indices.empty() &&
         indices.back() == nest.getInductionVars().back() &&
         llvm::all_of(
             indices.drop_back(),
             [&](Value index) { return isDefinedOutside(nest, index); }) &&
         llvm::count_if(getAccesses(nest), [&](Access access) {
           return getRoot(access.getBase()) == getRoot(store.getDest());
         }) == 1;
}

/// Whether no two iterations of `nest` write the same element through `store`.
static bool isExclusive(NestOp nest, StoreOp store) {
  return store.getKind() == AtomicRMWKind::assign ||
         llvm::all_of(nest.getInductionVars(), [&](Value loop) {
           return llvm::is_contained(store.getIndices(), loop);
         });
}

/// Whether `nest` may run tile by tile, with vectors along its last loop.
static bool canRunOnTiles(NestOp nest) {
  if (nest.getNumLoops() < 2 || nest.getStaticExtents().back() < minColumns ||
      estimateVolume(nest.getStaticExtents()) < minElements ||
      !nest.getOrdered().empty() || !isSimple(nest))
    return false;
  // Which check fails first would depend on the tiles.
  if (nest.walk([](CheckOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return false;
  Variations along(nest, nest.getInductionVars().back());
  return llvm::all_of(getAccesses(nest), [&](Access access) {
    for (auto [axis, index] :
         llvm::enumerate(llvm::reverse(access.getIndices())))
      if (along[index] && (axis || along[index].step != 1))
        return false;
    StoreOp store = access.getStore();
    return !store || isExclusive(nest, store) || sumsColumns(nest, store);
  });
}

/// Whether `product` may be delayed until after `op`, if its operands are kept
/// alive. A buffer that is written has one reference, so only its own views
/// alias it.
static bool canPass(ContractOp product, Operation *op) {
  Value sums = getRoot(product.getC());
  auto isFactor = [&](Value buffer) {
    return llvm::is_contained(
        {getRoot(product.getA()), getRoot(product.getB())}, getRoot(buffer));
  };
  if (auto other = dyn_cast<ContractOp>(op))
    return !isFactor(other.getC()) &&
           llvm::none_of(other->getOperands(), [&](Value operand) {
             return getRoot(operand) == sums;
           });
  if (auto nest = dyn_cast<NestOp>(op))
    return llvm::all_of(getAccesses(nest), [&](Access access) {
      if (getRoot(access.getBase()) == sums)
        return isOwnElement(nest, access, product.getC());
      return !access.getStore() || !isFactor(access.getBase());
    });
  if (auto load = dyn_cast<memref::LoadOp>(op))
    return getRoot(load.getMemRef()) != sums;
  return true;
}

/// Finds the last product that `nest` reads, if it may be delayed until then.
static ContractOp findProduct(NestOp nest) {
  DenseSet<Value> buffers;
  for (Access access : getAccesses(nest))
    buffers.insert(getRoot(access.getBase()));
  SmallVector<Operation *> passed = {nest};
  for (Operation *op = nest->getPrevNode(); op; op = op->getPrevNode()) {
    auto product = dyn_cast<ContractOp>(op);
    if (product && buffers.contains(getRoot(product.getC()))) {
      auto isPassable = [&](Operation *other) {
        return canPass(product, other);
      };
      return hasRowsOf(product, nest.getStaticExtents().back()) &&
                     llvm::all_of(passed, isPassable)
                 ? product
                 : nullptr;
    }
    if (!isa<AllocOp, CheckOp, ContractOp, ReleaseOp, RetainOp, memref::LoadOp>(
            op) &&
        !isMemoryEffectFree(op))
      return nullptr;
    passed.push_back(op);
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// Gives each group of `rowStep` rows its own copy of the sums of `store`, so
/// that the order of the terms does not depend on the tiles.
static void splitColumnSums(NestOp nest, StoreOp store, int64_t rowStep) {
  ImplicitLocOpBuilder builder(store.getLoc(), nest);
  Location loc = store.getLoc();
  Extents rows = nest.getExtents();
  OpFoldResult columns = rows.pop_back_val();
  Extents shape = {product(builder, rows).ceilDiv(rowStep), columns};
  auto [extents, sizes] = decomposeMixedValues(shape);
  Type type = store.getValue().getType();
  Value partial =
      AllocOp::create(builder, MemRefType::get(extents, type), sizes,
                      buildIdentity(builder, loc, store.getKind(), type));

  builder.setInsertionPointAfter(nest);
  buildNest(builder, loc, shape, /*inits=*/{},
            [&](ValueRange loops, ValueRange) {
              SmallVector<Value> indices = store.getIndices();
              indices.back() = loops.back();
              StoreOp::create(builder, store.getKind(),
                              memref::LoadOp::create(builder, partial, loops),
                              store.getDest(), indices);
            });
  ReleaseOp::create(builder, partial);

  builder.setInsertionPoint(store);
  ValueRange loops = nest.getInductionVars();
  Index group = linearize(builder, loops.drop_back(), rows) / rowStep;
  Access::get(store)->redirect(partial, {group.getValue(), loops.back()});
}

std::optional<Epilogue> kernel::claimProduct(NestOp nest) {
  ContractOp product = canRunOnTiles(nest) ? findProduct(nest) : nullptr;
  if (!product)
    return std::nullopt;
  // Any of these may hold the last reference to a factor.
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(product->getIterator(), nest->getIterator())))
    if (isa<ReleaseOp>(op))
      op.moveAfter(nest);

  Epilogue epilogue = {product, 1};
  nest.walk([&](StoreOp store) {
    if (isExclusive(nest, store))
      return;
    epilogue.rowStep = AutodiffRtMostEpilogueRowStep;
    splitColumnSums(nest, store, epilogue.rowStep);
  });
  return epilogue;
}

void kernel::outlineEpilogue(NestOp nest, Epilogue epilogue,
                             const TaskPlan &plan, StringRef name,
                             SymbolTable &symbols) {
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents rows = nest.getExtents();
  Index columns(builder, rows.pop_back_val());
  SmallVector<Value> closure = {
      product(builder, rows).getValue(), columns.getValue(),
      Index(builder, epilogue.rowStep).getValue(),
      countTasks({builder, plan.work}).max(1).getValue()};

  auto holder = scf::ExecuteRegionOp::create(builder, TypeRange());
  Block &body = holder.getRegion().emplaceBlock();
  auto addBound = [&] {
    return Index(builder,
                 body.addArgument(builder.getIndexType(), nest.getLoc()));
  };
  Index firstRow = addBound(), endRow = addBound();
  Index firstColumn = addBound(), endColumn = addBound();
  builder.setInsertionPointToStart(&body);
  Index width = endColumn - firstColumn;
  auto loop =
      scf::ForOp::create(builder, firstRow.getValue(), endRow.getValue(),
                         Index(builder, 1).getValue());
  builder.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> indices =
      unravel(builder, {builder, loop.getInductionVar()}, rows);
  buildNest(builder, nest.getLoc(), width.getFoldResult(), /*inits=*/{},
            [&](ValueRange column, ValueRange) {
              indices.push_back((firstColumn + column[0]).getValue());
              for (auto [old, index] :
                   llvm::zip_equal(nest.getInductionVars(), indices))
                Value(old).replaceAllUsesWith(index);
              Block *inner = builder.getBlock();
              inner->getOperations().splice(inner->end(),
                                            nest.getBody()->getOperations());
            });
  epilogue.product->moveBefore(nest);
  nest.erase();

  func::FuncOp function = outlineTask(holder, name, symbols, closure);
  epilogue.product.setEpilogue(function.getName());
  epilogue.product.getClosureMutable().assign(closure);
  holder.erase();
}
