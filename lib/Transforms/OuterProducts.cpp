//===- OuterProducts.cpp - Sums of outer products in loops ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/Analysis/LoopShapes.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_BLOCKOUTERPRODUCTSPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// The trips whose factors are collected, and the most rows that those may have
/// together. Either depth lets a product run near its peak.
static constexpr int64_t kBlockTrips = 32, kBlockRows = 256;
/// With fewer rows or columns than this, the factors of a block would outweigh
/// the sum.
static constexpr int64_t kLeastExtent = 32;

namespace {
/// `add(sum, column * row)`, where a loop does nothing else with `sum`. The
/// product may be widened first. It may also be a `matmul` of the adjoint of
/// `column` with `row`, each of which then has `depth` rows.
struct OuterSum {
  unsigned position;
  AddOp add;
  Value column, row;
  std::optional<int64_t> depth = std::nullopt;
};
} // namespace

/// The most rows that a block of factors may have, so that it does not far
/// outweigh `sum`.
static int64_t countBlockRows(Value sum) {
  return std::clamp<int64_t>(*llvm::min_element(getShape(sum)), 0,
                             kBlockRows / 2) *
         2;
}

static std::optional<OuterSum> matchOuterSum(scf::ForOp loop,
                                             unsigned position) {
  Value sum = loop.getRegionIterArg(position);
  auto add = loop.getYieldedValues()[position].getDefiningOp<AddOp>();
  int64_t rank = getRank(sum);
  if (!add || !add->hasOneUse() || !sum.hasOneUse() ||
      *sum.user_begin() != add || rank < 2 ||
      llvm::any_of(
          getShape(sum).take_back(2),
          [](int64_t extent) {
            return ShapedType::isStatic(extent) && extent < kLeastExtent;
          }))
    return std::nullopt;
  Value term = add->getOperand(add.getX() == sum);
  if (auto widened = term.getDefiningOp<CastOp>(); widened && term.hasOneUse())
    term = widened.getX();
  Operation *product = term.getDefiningOp();
  if (!isa_and_present<MulOp, MatmulOp>(product) || !term.hasOneUse() ||
      !isa<Float32Type, Float64Type>(getElementTypeOrSelf(term)) ||
      !isa<FloatType>(getElementTypeOrSelf(sum)))
    return std::nullopt;
  if (auto matmul = dyn_cast<MatmulOp>(product)) {
    Value a = matmul.getA(), b = matmul.getB();
    if (rank != 2 || getRank(a) != 2 || getRank(b) != 2 ||
        term.getType() != sum.getType() || !matmul.getAdjointA() ||
        matmul.getAdjointB() || getShape(a)[0] != getShape(b)[0])
      return std::nullopt;
    // Copying the factors pays for a small sum only if they are far smaller. A
    // dynamic extent is negative.
    int64_t depth = getShape(a)[0], rows = countBlockRows(sum);
    if (depth <= 0 || (rows == kBlockRows ? 2 : 8) * depth > rows)
      return std::nullopt;
    return OuterSum{position, add, a, b, depth};
  }
  for (unsigned side : {0, 1}) {
    Value column = product->getOperand(side), row = product->getOperand(!side);
    if (getRank(column) == rank && getRank(row) == rank &&
        getShape(column)[rank - 1] == 1 && getShape(row)[rank - 2] == 1)
      return OuterSum{position, add, column, row};
  }
  return std::nullopt;
}

/// `sum` plus the transposed `columns` times `rows`.
static Value addProduct(ImplicitLocOpBuilder &b, Value sum, Value columns,
                        Value rows) {
  if (Type wide = getElementTypeOrSelf(sum);
      wide != getElementTypeOrSelf(rows)) {
    Value product = MatmulOp::create(b, columns, rows, /*adjoint_a=*/true);
    return castTo(b, AddOp::create(b, sum, CastOp::create(b, product, wide)),
                  sum.getType());
  }
  // This form adds in place. The last loop runs over the trips.
  auto rank = static_cast<unsigned>(getRank(sum));
  auto getMap = [&](unsigned row, unsigned column) {
    auto loops = llvm::to_vector(llvm::seq(rank - 2));
    loops.append({row, column});
    return AffineMap::getMultiDimMapWithTargets(rank + 1, loops,
                                                b.getContext());
  };
  ArrayAttr maps =
      b.getAffineMapArrayAttr({getMap(rank, rank - 2), getMap(rank, rank - 1),
                               getMap(rank - 2, rank - 1)});
  return linalg::ContractOp::create(b, sum.getType(), ValueRange{columns, rows},
                                    sum, maps)
      .getResult(0);
}

static scf::ForOp collectFactors(scf::ForOp loop, OuterSum found) {
  ImplicitLocOpBuilder b(found.add.getLoc(), loop);
  Value init = loop.getInitArgs()[found.position];
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(b, b.getLoc(), init);
  size_t tripAxis = extents.size() - 2;
  // The shape of `trips` columns or rows.
  auto getShapeOf = [&](size_t factor, OpFoldResult trips) {
    SmallVector<OpFoldResult> shape = extents;
    shape.back() = extents[tripAxis + factor];
    shape[tripAxis] = trips;
    return shape;
  };
  int64_t depth = found.depth.value_or(1),
          blockTrips = found.depth
                           ? std::min(kBlockTrips, countBlockRows(init) / depth)
                           : kBlockTrips;
  SmallVector<Value> blocks;
  for (size_t factor : {0, 1})
    blocks.push_back(tensor::EmptyOp::create(
        b, getShapeOf(factor, b.getIndexAttr(blockTrips * depth)),
        getElementTypeOrSelf(found.row)));

  auto buildTrip = [&](OpBuilder &, Location, ArrayRef<BlockArgument> carried) {
    b.setInsertionPoint(found.add);
    Index index(b, loop.getInductionVar()),
        slot = (index - loop.getLowerBound()) % blockTrips;
    OpFoldResult one = b.getIndexAttr(1);
    SmallVector<OpFoldResult> offsets(extents.size(), b.getIndexAttr(0)),
        strides(extents.size(), one);
    SmallVector<int64_t> swap = llvm::to_vector(llvm::seq(std::ssize(extents)));
    std::swap(swap[tripAxis], swap.back());
    Value lines[] = {found.depth ? found.column
                                 : TransposeOp::create(b, found.column, swap),
                     found.row};
    SmallVector<Value> filled;
    offsets[tripAxis] = slot * depth;
    for (auto [factor, line, block] : llvm::enumerate(lines, carried)) {
      SmallVector<OpFoldResult> shape =
          getShapeOf(factor, b.getIndexAttr(depth));
      Value whole =
          castTo(b, BroadcastToOp::create(b, line, buildShapeTensor(b, shape)),
                 cast<ShapedType>(block.getType())
                     .clone(decomposeMixedValues(shape).first));
      filled.push_back(tensor::InsertSliceOp::create(b, whole, block, offsets,
                                                     shape, strides));
    }

    Value sum = loop.getRegionIterArg(found.position);
    Value isDue = arith::OrIOp::create(b, slot.eq(blockTrips - 1),
                                       (index + 1).eq(loop.getUpperBound()));
    auto branch =
        scf::IfOp::create(b, sum.getType(), isDue, /*withElseRegion=*/true);
    b.setInsertionPointToStart(branch.thenBlock());
    offsets[tripAxis] = b.getIndexAttr(0);
    auto read = [&](size_t factor) -> Value {
      return tensor::ExtractSliceOp::create(
          b, filled[factor], offsets, getShapeOf(factor, (slot + 1) * depth),
          strides);
    };
    Value columns = read(0), rows = read(1);
    scf::YieldOp::create(b, addProduct(b, sum, columns, rows));
    b.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(b, sum);
    found.add.replaceAllUsesWith(branch.getResult(0));
    found.add.erase();
    return filled;
  };
  IRRewriter rewriter(b);
  return cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
      rewriter, blocks, /*replaceInitOperandUsesInLoop=*/false, buildTrip));
}

namespace {
struct BlockOuterProductsPass
    : autodiff::impl::BlockOuterProductsPassBase<BlockOuterProductsPass> {
  void runOnOperation() override {
    SmallVector<std::pair<scf::ForOp, SmallVector<OuterSum>>> work;
    getOperation().walk([&](scf::ForOp loop) {
      SmallVector<OuterSum> sums;
      if (!isOneInteger(loop.getStep()) ||
          !loop.getInductionVar().getType().isIndex() ||
          loop->hasAttr(kParallelAttrName))
        return;
      for (unsigned position : llvm::seq(loop.getNumRegionIterArgs()))
        if (std::optional<OuterSum> found = matchOuterSum(loop, position))
          sums.push_back(*found);
      if (sums.empty())
        return;
      // A sum that might grow by broadcasting is left alone.
      ExtentAnalysis extents;
      for (Operation &earlier :
           llvm::make_range(loop->getBlock()->begin(), loop->getIterator()))
        extents.visit(&earlier);
      SmallVector<PartialShape> shapes = getInvariantShapes(loop, extents);
      llvm::erase_if(sums, [&](const OuterSum &sum) {
        return !llvm::all_of(shapes[sum.position], [](std::optional<Extent> x) {
          return x.has_value();
        });
      });
      work.emplace_back(loop, sums);
    });
    for (auto &[loop, sums] : work)
      for (const OuterSum &sum : sums)
        loop = collectFactors(loop, sum);
  }
};
} // namespace
