//===- ColumnSums.cpp - Small matrices times vectors in loops -------------===//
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
/// A nest of two loops, with one store that combines along one of them.
struct Product {
  static std::optional<Product> match(NestOp nest);

  /// Adds `numPasses` times `width` columns, from `first` on, to `sum`.
  Value addColumns(Value sum, int64_t first, int64_t numPasses, int64_t width);

  NestOp nest;
  StoreOp store;
  unsigned rowLoop;
  /// The reads that are strided along the rows, each with the axis of the rows.
  SmallVector<std::pair<Access, size_t>> strided = {};
};
} // namespace

std::optional<Product> Product::match(NestOp nest) {
  ArrayRef<int64_t> extents = nest.getStaticExtents();
  int64_t volume = getStaticVolume(extents).value_or(0);
  if (extents.size() != 2 || volume == 0 || volume > kMaxElements ||
      nest.getNumResults() != 1 || !nest.getDestinations()[0].hasOneUse() ||
      !nest.getOrdered().empty() || !isSimple(nest) ||
      getArithmeticCost(nest) > CostModel::maxRepeatedCost)
    return std::nullopt;
  auto store = dyn_cast<StoreOp>(nest.getBody()->back());
  if (!store || store.getDest() != nest.getDestinations()[0] ||
      store.getKind() == arith::AtomicRMWKind::assign ||
      !store.getValue().getType().isIntOrFloat())
    return std::nullopt;
  auto moving = llvm::filter_to_vector(store.getIndices(), [&](Value index) {
    return !isDefinedOutside(nest, index);
  });
  if (moving.size() != 1 || !isa<BlockArgument>(moving[0]))
    return std::nullopt;
  Product product{nest, store, cast<BlockArgument>(moving[0]).getArgNumber()};
  if (extents[product.rowLoop] < kMinRows)
    return std::nullopt;

  Variations variations(nest, moving[0]);
  auto varies = [&](Value index) { return bool(variations[index]); };
  Operation *loop = nest->getParentOfType<LoopLikeOpInterface>();
  for (Access access : getAccesses(nest)) {
    if (llvm::none_of(access.getIndices(), varies))
      continue;
    std::optional<size_t> axis = findWalkedAxis(access, variations);
    if (!axis)
      return std::nullopt;
    if (isDense(access.getType(), *axis))
      continue;
    if (!isa<tensor::ExtractOp>(access.getOp()) ||
        !isDefinedOutside(loop, access.getBase()) ||
        getStaticVolume(access.getType().getShape()).value_or(INT64_MAX) >
            volume * kMaxParts)
      return std::nullopt;
    product.strided.emplace_back(access, *axis);
  }
  return product;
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
  auto buildBody = [&](ValueRange point, ValueRange dests) {
    IRMapping mapping;
    mapping.map(nest.getInductionVars()[rowLoop], point[1]);
    Index start = Index(b, point[0]) * width + first;
    SmallVector<Value> terms;
    for (int64_t column : llvm::seq(width)) {
      mapping.map(nest.getInductionVars()[!rowLoop],
                  (start + column).getValue());
      for (Operation &op : llvm::drop_end(*nest.getBody()))
        b.clone(op, mapping);
      terms.push_back(mapping.lookupOrDefault(store.getValue()));
    }
    Value total = combineAll(b, store.getKind(), terms);
    mapping.map(store.getDest(), dests[0]);
    cast<StoreOp>(b.clone(*store, mapping)).getValueMutable().assign(total);
  };
  return buildNest(b, b.getLoc(),
                   {b.getIndexAttr(numPasses), nest.getExtents()[rowLoop]}, sum,
                   buildBody)
      .getResult(0);
}

namespace {
struct SumColumnsPass : autodiff::impl::SumColumnsPassBase<SumColumnsPass> {
  void runOnOperation() override {
    DenseMap<std::tuple<Operation *, Value, size_t>, Value> copies;
    for (NestOp nest : getOutermostNests(getOperation())) {
      auto loop = nest->getParentOfType<LoopLikeOpInterface>();
      std::optional<Product> product =
          loop && repaysCopy(loop) ? Product::match(nest) : std::nullopt;
      if (!product)
        continue;
      OpBuilder builder(loop);
      for (auto [read, axis] : product->strided) {
        Value &copy = copies[{loop, read.getBase(), axis}];
        if (!copy)
          copy = buildTransposed(builder, nest.getLoc(), read.getBase(), axis,
                                 /*isBack=*/false);
        read.redirect(copy, moveToEnd<Value>(
                                SmallVector<Value>(read.getIndices()), axis));
      }

      int64_t columns = nest.getStaticExtents()[!product->rowLoop];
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
