//===- LongRows.cpp - Blocked sums over long sparse rows ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LongRows.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// The stores of `row` that add all of its entries to one element.
static SmallVector<StoreOp> findRowSums(NestOp row) {
  Variations variations(row, row.getInductionVars()[0]);
  return llvm::filter_to_vector(row.getOps<StoreOp>(), [&](StoreOp store) {
    return store.getKind() == AtomicRMWKind::addf &&
           llvm::none_of(store.getIndices(),
                         [&](Value index) { return bool(variations[index]); });
  });
}

/// Clones the ops inside `nest` that `value` depends on, and returns its copy.
static Value cloneSlice(OpBuilder &builder, NestOp nest, Value value,
                        IRMapping &mapping) {
  if (mapping.contains(value) || isDefinedOutside(nest, value))
    return mapping.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (isDefinedOutside(op, operand))
        cloneSlice(builder, nest, operand, mapping);
  });
  builder.clone(*op, mapping);
  return mapping.lookup(value);
}

/// Builds the loop over `count` entries of `row`, starting at `start`. Each of
/// `sums` accumulates into a temporary buffer, which has an element for each
/// iteration of the row's other loops, and is then added to the destination.
static void buildBlock(ImplicitLocOpBuilder &builder, NestOp row,
                       ArrayRef<StoreOp> sums, Index start, Index count) {
  Location loc = builder.getLoc();
  Extents extents = row.getExtents(), columns(llvm::drop_begin(extents));
  SmallVector<int64_t> shape;
  SmallVector<Value> sizes;
  dispatchIndexOpFoldResults(columns, sizes, shape);
  llvm::SmallMapVector<Operation *, Value, 2> partials;
  for (StoreOp sum : sums) {
    Type type = sum.getValue().getType();
    Value partial = partials[sum] = AllocOp::create(
        builder, MemRefType::get(shape, type), sizes, /*fill=*/Value());
    buildNest(builder, loc, columns, /*inits=*/{},
              [&](ValueRange column, ValueRange) {
                StoreOp::create(
                    builder, AtomicRMWKind::assign,
                    buildIdentity(builder, loc, AtomicRMWKind::addf, type),
                    partial, column);
              });
  }

  extents[0] = count;
  buildNest(
      builder, loc, extents, /*inits=*/{}, [&](ValueRange point, ValueRange) {
        IRMapping mapping;
        mapping.map(row.getInductionVars(), point);
        mapping.map(row.getInductionVars()[0], (start + point[0]).getValue());
        for (Operation &op : *row.getBody()) {
          Operation *copy = builder.clone(op, mapping);
          if (Value partial = partials.lookup(&op))
            Access::get(copy)->redirect(partial, point.drop_front());
        }
      });

  for (StoreOp sum : sums) {
    buildNest(builder, loc, columns, /*inits=*/{},
              [&](ValueRange column, ValueRange) {
                IRMapping mapping;
                mapping.map(row.getInductionVars().drop_front(), column);
                auto indices =
                    llvm::map_to_vector(sum.getIndices(), [&](Value index) {
                      return cloneSlice(builder, row, index, mapping);
                    });
                StoreOp::create(
                    builder, AtomicRMWKind::addf,
                    memref::LoadOp::create(builder, partials[sum], column),
                    sum.getDest(), indices);
              });
    ReleaseOp::create(builder, partials[sum]);
  }
}

void kernel::blockLongRows(NestOp root, int64_t blockSize) {
  SmallVector<NestOp> rows;
  root.walk([&](NestOp nest) {
    if (nest != root && getSparseRow(nest) &&
        llvm::all_of(nest.getDynamicExtents().drop_front(), [&](Value extent) {
          return isDefinedOutside(root, extent);
        }))
      rows.push_back(nest);
  });
  for (NestOp row : rows) {
    SmallVector<StoreOp> sums = findRowSums(row);
    if (sums.empty())
      continue;
    ImplicitLocOpBuilder builder(row.getLoc(), row);
    Index length(builder, row.getExtents()[0]);
    auto branch = scf::IfOp::create(builder, length.gt(blockSize),
                                    /*withElseRegion=*/true);
    builder.setInsertionPoint(branch.thenYield());
    buildNest(builder, row.getLoc(), length.ceilDiv(blockSize).getFoldResult(),
              /*inits=*/{}, [&](ValueRange block, ValueRange) {
                Index start = Index(builder, block[0]) * blockSize;
                buildBlock(builder, row, sums, start,
                           (length - start).min(blockSize));
              });
    row->moveBefore(branch.elseYield());
  }
}
