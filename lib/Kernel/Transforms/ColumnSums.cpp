//===- ColumnSums.cpp - Small matrices times vectors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Row by row, each element of a matrix times a vector ends in a horizontal sum.
// As a sum of scaled columns, the product has none.
//
//===----------------------------------------------------------------------===//

#include "Invariants.h"
#include "Layouts.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SUMCOLUMNSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Fewer rows leave most lanes idle.
static constexpr int64_t kMinRows = 5;
/// A larger product is shared among threads, which is best done by rows.
static constexpr int64_t kMaxElements = 1 << 16;
/// The columns that one pass over the result adds, if there are too many for a
/// single pass. Their factors stay in registers.
static constexpr int64_t kColumnsPerPass = 8;
/// A product may read one of this many parts of a matrix, as a gate does.
static constexpr int64_t kMaxParts = 4;

namespace {
/// A nest whose only store combines along one loop, over the columns. Of its
/// other loops, the last in the store runs over the rows, and the rest over a
/// batch.
struct Product {
  static std::optional<Product> match(NestOp nest);

  /// The loop or nest that repeats the product often enough to repay a copy of
  /// the matrix before it, or null.
  Operation *findRepeater();
  /// Finds the reads that need such a copy. Fails if one cannot have it.
  LogicalResult findStrided(Operation *repeater);
  /// Adds `numPasses` times `width` columns, from `first` on, to `sum`.
  Value addColumns(Value sum, int64_t first, int64_t numPasses, int64_t width);

  int64_t getNumRows() { return nest.getStaticExtents()[keptLoops.back()]; }
  int64_t getNumColumns() { return nest.getStaticExtents()[columnLoop]; }

  NestOp nest;
  StoreOp store;
  SmallVector<unsigned> keptLoops = {};
  unsigned columnLoop = 0;
  /// The reads that are strided along the rows, each with the axis of the rows.
  SmallVector<std::pair<Access, size_t>> strided = {};
};
} // namespace

std::optional<Product> Product::match(NestOp nest) {
  if (nest.getNumLoops() < 2 || nest.getNumResults() != 1 ||
      !nest.getDestinations()[0].hasOneUse() || !nest.getOrdered().empty() ||
      !isSimple(nest) || getArithmeticCost(nest) > CostModel::maxRepeatedCost)
    return std::nullopt;
  auto store = dyn_cast<StoreOp>(nest.getBody()->back());
  if (!store || store.getDest() != nest.getDestinations()[0] ||
      store.getKind() == arith::AtomicRMWKind::assign ||
      !store.getValue().getType().isIntOrFloat())
    return std::nullopt;

  Product product{nest, store};
  llvm::SmallBitVector isSummed(nest.getNumLoops(), true);
  for (Value index : store.getIndices()) {
    if (isDefinedOutside(nest, index))
      continue;
    auto loop = dyn_cast<BlockArgument>(index);
    if (!loop || !isSummed[loop.getArgNumber()])
      return std::nullopt;
    isSummed.reset(loop.getArgNumber());
    product.keptLoops.push_back(loop.getArgNumber());
  }
  if (isSummed.count() != 1)
    return std::nullopt;
  product.columnLoop = isSummed.find_first();
  // A dynamic extent is negative.
  int64_t rows = product.getNumRows(), columns = product.getNumColumns();
  if (rows < kMinRows || columns <= 0 || rows > kMaxElements / columns)
    return std::nullopt;
  if (estimateCodeSize(nest) * std::min(columns, CostModel::maxUnrolledRow) >
      CostModel::maxBodySize)
    return std::nullopt;
  // A long extremum usually shares its pass over the rows with a softmax.
  if (columns > CostModel::maxUnrolledRow &&
      store.getKind() != arith::AtomicRMWKind::addf)
    return std::nullopt;
  return product;
}

Operation *Product::findRepeater() {
  if (keptLoops.size() == 1) {
    auto loop = nest->getParentOfType<LoopLikeOpInterface>();
    return loop && repaysCopy(loop) ? loop.getOperation() : nullptr;
  }
  bool isLongBatch = llvm::any_of(llvm::drop_end(keptLoops), [&](unsigned i) {
    return !CostModel::isShort(nest.getStaticExtents()[i]);
  });
  return isLongBatch && CostModel::isShort(getNumRows()) &&
                 CostModel::isShort(getNumColumns())
             ? nest
             : nullptr;
}

LogicalResult Product::findStrided(Operation *repeater) {
  Variations variations(nest, nest.getInductionVars()[keptLoops.back()]);
  auto varies = [&](Value index) { return bool(variations[index]); };
  for (Access access : getAccesses(nest)) {
    if (llvm::none_of(access.getIndices(), varies))
      continue;
    std::optional<size_t> axis = findWalkedAxis(access, variations);
    if (!axis)
      return failure();
    if (isDense(access.getType(), *axis))
      continue;
    if (!isa<tensor::ExtractOp>(access.getOp()) ||
        !isDefinedOutside(repeater, access.getBase()) ||
        getStaticVolume(access.getType().getShape()).value_or(INT64_MAX) >
            getNumRows() * getNumColumns() * kMaxParts)
      return failure();
    strided.emplace_back(access, *axis);
  }
  return success();
}

/// Combines in pairs, so that few operations wait for each other.
static Value combineAll(ImplicitLocOpBuilder &b, arith::AtomicRMWKind kind,
                        ArrayRef<Value> terms) {
  if (terms.size() == 1)
    return terms.front();
  Value left = combineAll(b, kind, terms.take_front(terms.size() / 2));
  Value right = combineAll(b, kind, terms.drop_front(terms.size() / 2));
  return buildCombine(b, b.getLoc(), kind, left, right);
}

Value Product::addColumns(Value sum, int64_t first, int64_t numPasses,
                          int64_t width) {
  if (numPasses == 0 || width == 0)
    return sum;
  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  Extents extents = {b.getIndexAttr(numPasses)};
  for (unsigned loop : keptLoops)
    extents.push_back(nest.getExtents()[loop]);
  auto buildBody = [&](ValueRange point, ValueRange dests) {
    IRMapping mapping;
    for (auto [loop, index] : llvm::zip_equal(keptLoops, point.drop_front()))
      mapping.map(nest.getInductionVars()[loop], index);
    Index start = Index(b, point[0]) * width + first;
    SmallVector<Value> terms;
    for (int64_t column : llvm::seq(width)) {
      mapping.map(nest.getInductionVars()[columnLoop],
                  (start + column).getValue());
      for (Operation &op : llvm::drop_end(*nest.getBody()))
        b.clone(op, mapping);
      terms.push_back(mapping.lookupOrDefault(store.getValue()));
    }
    Value total = combineAll(b, store.getKind(), terms);
    mapping.map(store.getDest(), dests[0]);
    cast<StoreOp>(b.clone(*store, mapping)).getValueMutable().assign(total);
  };
  return buildNest(b, b.getLoc(), extents, sum, buildBody).getResult(0);
}

namespace {
struct SumColumnsPass : autodiff::impl::SumColumnsPassBase<SumColumnsPass> {
  void runOnOperation() override {
    DenseMap<std::tuple<Block *, Value, size_t>, Value> copies;
    for (NestOp nest : getOutermostNests(getOperation())) {
      std::optional<Product> product = Product::match(nest);
      Operation *repeater = product ? product->findRepeater() : nullptr;
      if (!repeater || failed(product->findStrided(repeater)))
        continue;
      OpBuilder builder(repeater);
      for (auto [read, axis] : product->strided) {
        Value &copy = copies[{repeater->getBlock(), read.getBase(), axis}];
        if (!copy)
          copy = buildTransposed(builder, nest.getLoc(), read.getBase(), axis,
                                 /*isBack=*/false);
        read.redirect(copy, moveToEnd<Value>(
                                SmallVector<Value>(read.getIndices()), axis));
      }

      int64_t columns = product->getNumColumns();
      int64_t numPasses =
          columns > CostModel::maxUnrolledRow ? columns / kColumnsPerPass : 0;
      int64_t done = numPasses * kColumnsPerPass;
      Value sum = product->addColumns(nest.getInits()[0], 0, numPasses,
                                      kColumnsPerPass);
      nest.getResult(0).replaceAllUsesWith(
          product->addColumns(sum, done, 1, columns - done));
      nest.erase();
    }
  }
};
} // namespace
