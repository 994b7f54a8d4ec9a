//===- OwnedScatters.cpp - Scatters that tasks share by rows --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OwnedScatters.h"

#include "Tasks.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Runtime/Library.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// Grouping costs as much for each row as adding about this many elements.
static constexpr int64_t minRowLength = 32;
/// The scatter must be worth this many tasks. Private copies are faster than
/// grouping, and keep many threads busy if it is worth this many of those.
static constexpr int64_t minTasks = 16, minCopies = 64;

/// The only store of `nest`, if it adds each row of the updates to a row that
/// all but the last loop look up.
static StoreOp matchRowScatter(NestOp nest) {
  if (nest.getNumLoops() < 2 || nest.getStaticExtents().back() < minRowLength ||
      !nest.getOrdered().empty() || !isSimple(nest))
    return nullptr;
  SmallVector<Access> stores = getAccesses(nest);
  llvm::erase_if(stores, [](Access access) { return !access.getStore(); });
  StoreOp store = stores.size() == 1 ? stores[0].getStore() : nullptr;
  if (!store || store.getKind() == AtomicRMWKind::assign ||
      store.getIndices().size() != 2 || store->hasAttr(kExclusiveAttrName) ||
      store.getIndices()[1] != nest.getInductionVars().back() ||
      llvm::any_of(store.getDest().getUsers(), [&](Operation *user) {
        return user != store && nest->isAncestor(user);
      }))
    return nullptr;
  Value row = store.getIndices()[0];
  Variations first(nest, nest.getInductionVars().front()),
      last(nest, nest.getInductionVars().back());
  // Which check of an element fails first would depend on the groups.
  auto checksWholeRows = [&](CheckOp check) {
    return WalkResult(
        success(check->getParentOp() == nest && last.isInvariant(check)));
  };
  if (nest.walk(checksWholeRows).wasInterrupted())
    return nullptr;
  // The row is computed for every update, even if a branch then skips it.
  return first[row].kind == Variation::Arbitrary && !last[row] &&
                 row.getParentBlock() == nest.getBody()
             ? store
             : nullptr;
}

/// Fills `keys` with the row that each update goes to, and runs the checks of
/// whole rows. A row outside the table, which a branch skips, counts as the
/// last.
static void buildKeys(ImplicitLocOpBuilder &builder, NestOp nest, StoreOp store,
                      const Variations &along, Index numRows, Value keys) {
  Extents updates = nest.getExtents();
  updates.pop_back();
  buildNest(builder, builder.getLoc(), updates, /*inits=*/{},
            [&](ValueRange loops, ValueRange) {
              IRMapping mapping;
              mapping.map(nest.getInductionVars(), loops);
              for (Operation &op : *nest.getBody())
                if (along.isInvariant(&op))
                  builder.clone(op, mapping);
              Value row = arith::MinUIOp::create(
                  builder, mapping.lookup(store.getIndices()[0]),
                  (numRows - 1).getValue());
              StoreOp::create(builder, AtomicRMWKind::assign,
                              arith::IndexCastOp::create(
                                  builder, builder.getI64Type(), row),
                              keys,
                              linearize(builder, loops, updates).getValue());
            });
}

static void buildOwnedScatter(ImplicitLocOpBuilder &builder, NestOp nest,
                              StoreOp store) {
  Location loc = nest.getLoc();
  Extents updates = nest.getExtents();
  OpFoldResult length = updates.pop_back_val();
  Index count = product(builder, updates);
  Index numRows(builder, getExtent(builder, store.getDest(), 0));
  auto allocate = [&](Index size) -> Value {
    return AllocOp::create(
        builder, MemRefType::get(ShapedType::kDynamic, builder.getI64Type()),
        size.getValue(), /*fill=*/Value());
  };
  Index numGroups(builder, AutodiffRtNumKeyGroups);
  Value keys = allocate(count), indptr = allocate(numGroups + 1),
        order = allocate(count);
  Variations along(nest, nest.getInductionVars().back());
  buildKeys(builder, nest, store, along, numRows, keys);
  LibraryOp::create(builder, TypeRange(), "autodiffRtGroupKeys",
                    ValueRange{keys, count.getValue(), numRows.getValue()},
                    /*sizes=*/ValueRange(), ValueRange{indptr, order},
                    /*communicates=*/false);
  ReleaseOp::create(builder, keys);

  buildNest(
      builder, loc, numGroups.getFoldResult(), /*inits=*/{},
      [&](ValueRange group, ValueRange) {
        auto range = SparseRowOp::create(builder, indptr, group[0]);
        buildNest(
            builder, loc, {range.getLength(), length}, /*inits=*/{},
            [&](ValueRange loops, ValueRange) {
              Value place =
                  (Index(builder, range.getStart()) + loops[0]).getValue();
              Value update = arith::IndexCastOp::create(
                  builder, builder.getIndexType(),
                  memref::LoadOp::create(builder, order, place));
              SmallVector<Value> indices =
                  unravel(builder, {builder, update}, updates);
              indices.push_back(loops[1]);
              IRMapping mapping;
              mapping.map(nest.getInductionVars(), indices);
              for (Operation &op : *nest.getBody())
                if (!isa<CheckOp>(op))
                  builder.clone(op, mapping);
              mapping.lookup(store.getOperation())
                  ->setAttr(kExclusiveAttrName, builder.getUnitAttr());
            });
      });
  ReleaseOp::create(builder, indptr);
  ReleaseOp::create(builder, order);
}

void kernel::groupScatterByOwners(NestOp nest) {
  StoreOp store = matchRowScatter(nest);
  if (!store)
    return;
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Index work(builder, planTasks(nest)->work);
  Index size = product(builder, getExtents(builder, store.getDest()));
  Value isBetter = builder.createOrFold<arith::AndIOp>(
      countTasks(work).ge(minTasks), countCopies(work, size + 1).lt(minCopies));
  if (matchPattern(isBetter, m_Zero()))
    return;
  if (matchPattern(isBetter, m_One())) {
    buildOwnedScatter(builder, nest, store);
    return nest.erase();
  }
  auto branch = scf::IfOp::create(builder, isBetter, /*withElseRegion=*/true);
  nest->moveBefore(branch.elseYield());
  builder.setInsertionPoint(branch.thenYield());
  buildOwnedScatter(builder, nest, store);
}
