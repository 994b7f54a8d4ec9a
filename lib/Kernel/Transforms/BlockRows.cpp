//===- BlockRows.cpp - Products and nests that run block by block ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The layers of a network treat each row of a batch alone. So one task can take
// a block of rows through all of them, while the block stays in its core's
// cache. A weight's gradient sums over the rows, so each block adds its share.
//
//===----------------------------------------------------------------------===//

#include "Clusters.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Contraction.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/DebugLog.h"

#define DEBUG_TYPE "ad-block-rows"

namespace mlir::autodiff {
#define GEN_PASS_DEF_BLOCKROWSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// A GEMM packs its weights for each block, which needs this many rows to pay.
static constexpr int64_t kMinBlockRows = 32, kMaxBlockRows = 256;
/// Fewer blocks would leave cores idle.
static constexpr int64_t kMinBlocks = 4;
/// A block of one tensor should take a small part of the L2 cache. Wide rows
/// may take more, since their whole tensors would be far larger.
static constexpr int64_t kMaxBlockElements = 16 << 10, kMaxWidth = 2 << 10;
/// A block's product should outweigh its planning. Larger weights are
/// usually better shared among the cores by columns.
static constexpr int64_t kMinBlockProducts = 256 << 10, kMaxWeights = 32 << 10;
/// Weights that fill the L2 cache need taller blocks. Those pay only if the
/// rows are too many for any cache.
static constexpr int64_t kMaxLargeWeights = 256 << 10, kTallBlockRows = 128,
                         kMinUncachedElements = 4 << 20;
/// Blocks repeat each product's set-up, and write whole tensors in bursts that
/// hide less latency. So this many elements must stay inside for each other
/// one.
static constexpr int64_t kMinShareInside = 3;
/// This bounds the size of a task's function, in ops.
static constexpr size_t kMaxBlockCode = 4000;

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

namespace {
/// How a nest or a contraction runs over rows.
struct RowLoop {
  unsigned loop;
  OpFoldResult extent;
  /// For each result, its axis of rows, or nothing if it sums over them.
  SmallVector<std::optional<unsigned>> axes = {};
  /// The most elements that one row has, and the products of one row.
  int64_t width = 1, products = 0;
};
} // namespace

static std::optional<unsigned> findAxis(AffineMap map, unsigned loop) {
  return map.getResultPosition(getAffineDimExpr(loop, map.getContext()));
}

/// The rows are the longest loop, and the operand that lacks it is the weights.
static std::optional<RowLoop> findRowLoop(linalg::LinalgOp op) {
  OpBuilder builder(op);
  Extents loops = getLoops(builder, op);
  SmallVector<int64_t> extents = decomposeMixedValues(loops).first;
  unsigned loop =
      llvm::max_element(extents, std::less<uint64_t>()) - extents.begin();
  RowLoop rows = {loop, loops[loop]};
  int64_t numRows = std::exchange(extents[loop], 1);
  if (uint64_t(numRows) < kMinBlocks * kMinBlockRows)
    return std::nullopt;
  rows.products = getStaticVolume(extents).value_or(INT64_MAX);
  unsigned numWeights = 0;
  for (AffineMap map : op.getIndexingMapsArray()) {
    if (!map.isProjectedPermutation() || rows.products > kMaxLargeWeights)
      return std::nullopt;
    if (findAxis(map, loop))
      rows.width = std::max(rows.width, *getStaticVolume(map.compose(extents)));
    else
      ++numWeights;
  }
  if (rows.products > kMaxWeights &&
      numRows < kMinUncachedElements / rows.width)
    return std::nullopt;
  rows.axes = {findAxis(op.getIndexingMapsArray().back(), loop)};
  return numWeights == 1 ? std::optional(rows) : std::nullopt;
}

/// The most points that a leaf runs, at one point of the loop `skipped`.
static int64_t countRowPoints(NestOp nest, std::optional<unsigned> skipped) {
  SmallVector<int64_t> extents(nest.getStaticExtents());
  if (skipped)
    extents[*skipped] = 1;
  int64_t most = 1;
  nest.getBody()->walk<WalkOrder::PreOrder>([&](NestOp inner) {
    most = std::max(most, countRowPoints(inner, std::nullopt));
    return WalkResult::skip();
  });
  extents.push_back(most);
  return getStaticVolume(extents).value_or(INT64_MAX);
}

static bool canRunInBlock(Operation *op) {
  return !op->hasAttr(kExclusiveAttrName) &&
         (isa<CheckOp, NestOp, scf::IfOp>(op) || Access::get(op) ||
          (!op->getNumRegions() && !isa<SparseRowOp>(op) && !isView(op) &&
           isMemoryEffectFree(op)));
}

static std::optional<RowLoop> findRowLoop(NestOp nest,
                                          ArrayRef<OpFoldResult> batches) {
  Extents loops = nest.getExtents();
  auto *found = llvm::find_if(
      loops, [&](OpFoldResult n) { return llvm::is_contained(batches, n); });
  unsigned loop = found - loops.begin();
  if (found == loops.end() || llvm::is_contained(nest.getOrdered(), loop) ||
      nest.walk([](Operation *op) {
            return WalkResult(success(canRunInBlock(op)));
          })
          .wasInterrupted())
    return std::nullopt;
  RowLoop rows = {loop, *found};
  rows.width = countRowPoints(nest, loop);
  for (auto [position, dest] : llvm::enumerate(nest.getDestinations())) {
    std::optional<unsigned> axis = getRowAxis(nest, position, loop);
    SmallVector<int64_t> shape(cast<ShapedType>(dest.getType()).getShape());
    auto adds = [](Operation *user) {
      auto store = dyn_cast<StoreOp>(user);
      return store && store.getKind() == AtomicRMWKind::addf;
    };
    if (axis)
      shape[*axis] = 1;
    else if (!llvm::all_of(dest.getUsers(), adds) ||
             !isa<FloatType>(getElementTypeOrSelf(dest)))
      return std::nullopt;
    rows.width =
        std::max(rows.width, getStaticVolume(shape).value_or(INT64_MAX));
    rows.axes.push_back(axis);
  }
  return rows;
}

static OperandRange getInits(Operation *op) {
  auto nest = dyn_cast<NestOp>(op);
  return nest ? nest.getInits() : op->getOperands().take_back();
}

using RowLoops = DenseMap<Operation *, RowLoop>;

/// Whether `user` needs only its own block of the value in `use`.
static bool isAligned(OpOperand &use, Operation *user, const RowLoops &all) {
  auto result = cast<OpResult>(use.get());
  const RowLoop &from = all.at(result.getOwner()), &to = all.at(user);
  std::optional<unsigned> axis = from.axes[result.getResultNumber()];
  if (from.extent != to.extent)
    return false;
  if (std::optional<Access> access = Access::get(use.getOwner()))
    return axis && access->getIndices()[*axis] ==
                       cast<NestOp>(user).getInductionVars()[to.loop];
  if (use.getOwner() != user)
    return false;
  unsigned firstInit = getInits(user).getBeginOperandIndex();
  if (use.getOperandNumber() >= firstInit)
    return axis == to.axes[use.getOperandNumber() - firstInit] &&
           (axis || result.hasOneUse());
  return axis &&
         axis ==
             findAxis(cast<linalg::LinalgOp>(user).getMatchingIndexingMap(&use),
                      to.loop);
}

//===----------------------------------------------------------------------===//
// Building a nest of blocks
//===----------------------------------------------------------------------===//

namespace {
/// Moves a cluster's ops into a nest over blocks. There, each computes a *part*
/// of its result: the block's rows, or the block's share of a sum.
class BlockBuilder {
public:
  BlockBuilder(ArrayRef<Operation *> members, const RowLoops &all)
      : members(members), isMember(llvm::from_range, members), all(all),
        b(members.back()->getLoc(), members.back()),
        numRows(b, all.at(members.front()).extent), start(numRows),
        length(numRows) {}

  /// Whether enough of the rows never leave their block.
  bool isWorthwhile();
  void build();

private:
  Index chooseBlockRows();
  std::optional<unsigned> getAxis(OpResult result) {
    return all.at(result.getOwner()).axes[result.getResultNumber()];
  }
  bool isInside(Operation *op) {
    return isMember.contains(
        members.front()->getBlock()->findAncestorOpInBlock(*op));
  }
  bool staysInside(Value result) {
    return llvm::all_of(result.getUsers(),
                        [&](Operation *op) { return isInside(op); });
  }
  /// Whether a nest may store `result` straight into the whole tensor.
  bool needsNoPart(OpResult result);
  /// The init of the whole tensor that `result` is gathered in.
  Value buildWholeInit(OpResult result);
  Value buildPartInit(OpResult result);
  SmallVector<Value> shift(ValueRange indices, std::optional<unsigned> axis);
  /// Records the part of `result`, and gathers it if other ops need it.
  void setPart(OpResult result, Value part);
  void move(NestOp nest);
  void move(linalg::LinalgOp op);

  ArrayRef<Operation *> members;
  DenseSet<Operation *> isMember;
  const RowLoops &all;
  ScalarBuilder b;
  Index numRows, start, length;
  /// The results that have parts, those that other ops use, and the extents.
  DenseMap<Value, Value> parts;
  llvm::MapVector<Value, Value> dests;
  DenseMap<Value, Extents> shapes;
};
} // namespace

bool BlockBuilder::isWorthwhile() {
  int64_t inside = 0, outside = 0;
  for (Operation *op : members) {
    for (OpResult result : op->getOpResults()) {
      if (std::optional<unsigned> axis = getAxis(result)) {
        SmallVector<int64_t> shape(
            cast<ShapedType>(result.getType()).getShape());
        shape[*axis] = 1;
        // What only nests touch, `ad-fuse` would keep out of memory anyway.
        if (!staysInside(result))
          outside += *getStaticVolume(shape);
        else if (isContraction(op) ||
                 llvm::any_of(result.getUsers(), isContraction))
          inside += *getStaticVolume(shape);
      }
    }
  }
  return inside >= kMinShareInside * outside &&
         llvm::any_of(members, isContraction);
}

Index BlockBuilder::chooseBlockRows() {
  int64_t width = 1, products = 1;
  for (Operation *op : members) {
    width = std::max(width, all.at(op).width);
    products = std::max(products, all.at(op).products);
  }
  Index rows = numRows.ceilDiv(4 * Target::get(members.front()).numCores)
                   .max(kMinBlockProducts / products)
                   .min(std::min(kMaxBlockElements / width, kMaxBlockRows));
  if (products > kMaxWeights)
    rows = Index(b, kTallBlockRows);
  // Blocks of one size, in a number that threads can share evenly.
  Index count = numRows.ceilDiv(rows * kMinBlocks).max(1) * kMinBlocks;
  return numRows.ceilDiv(count).max(kMinBlockRows);
}

bool BlockBuilder::needsNoPart(OpResult result) {
  Value init = getInit(result);
  return isa<NestOp>(result.getOwner()) && getAxis(result) &&
         !result.use_empty() && !isMember.contains(init.getDefiningOp()) &&
         llvm::none_of(result.getUsers(),
                       [&](Operation *op) { return isInside(op); });
}

Value BlockBuilder::buildWholeInit(OpResult result) {
  if (getAxis(result) && !needsNoPart(result))
    return buildEmpty(b, b.getLoc(), shapes.at(result),
                      getElementTypeOrSelf(result));
  Value init = result;
  while (isMember.contains(init.getDefiningOp()))
    init = getInit(init);
  return init;
}

SmallVector<Value> BlockBuilder::shift(ValueRange indices,
                                       std::optional<unsigned> axis) {
  SmallVector<Value> shifted(indices);
  if (axis)
    shifted[*axis] = (start + indices[*axis]).getValue();
  return shifted;
}

Value BlockBuilder::buildPartInit(OpResult result) {
  Value init = getInit(result);
  if (Value part = parts.lookup(init))
    return part;
  Type type = getElementTypeOrSelf(init);
  Extents shape = shapes.at(result);
  std::optional<unsigned> axis = getAxis(result);
  if (!axis)
    return buildSplat(b, b.getLoc(), shape, Scalar(b, type, 0));
  shape[*axis] = length.getFoldResult();
  if (init.getDefiningOp<tensor::EmptyOp>())
    return buildEmpty(b, b.getLoc(), shape, type);
  if (auto splat = init.getDefiningOp<tensor::SplatOp>())
    return buildSplat(b, b.getLoc(), shape, splat.getInput());
  return buildMap(b, b.getLoc(), shape, type, [&](ValueRange indices) {
    return tensor::ExtractOp::create(b, init, shift(indices, axis));
  });
}

void BlockBuilder::setPart(OpResult result, Value part) {
  parts[result] = part;
  Value dest = dests.lookup(result);
  if (!dest)
    return;
  std::optional<unsigned> axis = getAxis(result);
  buildNest(b, b.getLoc(), getExtents(b, part), /*inits=*/{},
            [&](ValueRange indices, ValueRange) {
              Value element = tensor::ExtractOp::create(b, part, indices);
              StoreOp::create(
                  b, axis ? AtomicRMWKind::assign : AtomicRMWKind::addf,
                  element, dest, shift(indices, axis));
            });
}

void BlockBuilder::move(NestOp nest) {
  // A part is indexed by the row within the block, and all else by the row.
  unsigned loop = all.at(nest).loop;
  Value row = nest.getInductionVars()[loop];
  Block *body = nest.getBody();
  DenseSet<OpOperand *> localUses;
  auto keepLocal = [&](Access access, OpResult result) {
    if (std::optional<unsigned> axis = getAxis(result))
      localUses.insert(access.getIndices().getBase() + *axis);
  };
  for (Access access : getAccesses(nest)) {
    if (Value part = parts.lookup(access.getBase())) {
      auto result = cast<OpResult>(access.getBase());
      access.redirect(part, SmallVector<Value>(access.getIndices()));
      keepLocal(access, result);
    }
  }
  SmallVector<OpResult> withParts;
  SmallVector<Value> inits;
  BitVector isWhole(body->getNumArguments());
  for (auto [result, dest] :
       llvm::zip_equal(nest->getOpResults(), nest.getDestinations())) {
    if (!shapes.contains(result)) {
      dest.replaceAllUsesWith(dests.lookup(result));
      isWhole.set(dest.getArgNumber());
      continue;
    }
    withParts.push_back(result);
    inits.push_back(buildPartInit(result));
    auto type = cast<ShapedType>(inits.back().getType());
    dest.setType(MemRefType::get(type.getShape(), type.getElementType()));
    for (Operation *user : dest.getUsers())
      keepLocal(*Access::get(user), result);
  }
  body->eraseArguments(isWhole);
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(body);
    auto global = arith::AddIOp::create(b, start.getValue(), row);
    row.replaceUsesWithIf(global, [&](OpOperand &use) {
      return use.getOwner() != global && !localUses.contains(&use);
    });
  }
  NestOp inner = moveBodyToNewNest(b, nest, inits);
  Extents extents = inner.getExtents();
  extents[loop] = length.getFoldResult();
  setExtents(inner, extents);
  for (auto [result, part] : llvm::zip_equal(withParts, inner.getResults()))
    setPart(result, part);
}

void BlockBuilder::move(linalg::LinalgOp op) {
  unsigned loop = all.at(op).loop;
  SmallVector<Value> operands;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  for (auto [operand, map] : llvm::zip(op.getDpsInputs(), maps)) {
    std::optional<unsigned> axis = findAxis(map, loop);
    if (!axis || parts.contains(operand)) {
      operands.push_back(parts.lookup_or(operand, operand));
      continue;
    }
    Extents sizes = getExtents(b, operand);
    Window window = {Extents(sizes.size(), b.getIndexAttr(0)), sizes,
                     Extents(sizes.size(), b.getIndexAttr(1)), map,
                     /*isWhole=*/false};
    window.offsets[*axis] = start.getFoldResult();
    window.sizes[*axis] = length.getFoldResult();
    operands.push_back(window.open(b, operand));
  }
  operands.push_back(buildPartInit(op->getOpResult(0)));
  setPart(op->getOpResult(0), buildContraction(b, operands, maps));
}

void BlockBuilder::build() {
  SmallVector<Value> inits;
  for (Operation *op : members) {
    for (OpResult result : op->getOpResults()) {
      bool hasPart = !needsNoPart(result);
      if (hasPart)
        shapes[result] = getExtents(b, result);
      if (hasPart && staysInside(result))
        continue;
      dests.insert({result, Value()});
      inits.push_back(buildWholeInit(result));
    }
  }
  Index rows = chooseBlockRows();
  b.setLoc(b.getFusedLoc(llvm::map_to_vector(
      members, [](Operation *op) { return op->getLoc(); })));
  NestOp blocks =
      NestOp::create(b, numRows.ceilDiv(rows).getFoldResult(), inits);
  for (auto [entry, dest] : llvm::zip_equal(dests, blocks.getDestinations()))
    entry.second = dest;
  b.setInsertionPointToStart(blocks.getBody());
  start = rows * blocks.getInductionVars()[0];
  length = (numRows % rows).is(0) ? rows : (numRows - start).min(rows);
  for (Operation *op : members) {
    b.setLoc(op->getLoc());
    if (auto nest = dyn_cast<NestOp>(op))
      move(nest);
    else
      move(cast<linalg::LinalgOp>(op));
  }
  for (auto [entry, whole] : llvm::zip_equal(dests, blocks.getResults()))
    entry.first.replaceAllUsesWith(whole);
  for (Operation *op : llvm::reverse(members))
    op->erase();
}

//===----------------------------------------------------------------------===//
// Choosing clusters
//===----------------------------------------------------------------------===//

static RowLoops findRowLoops(Block &block) {
  RowLoops all;
  Extents batches;
  auto add = [&](Operation *op, std::optional<RowLoop> rows) {
    if (!rows || rows->width > kMaxWidth)
      return;
    if (!llvm::is_contained(batches, rows->extent))
      batches.push_back(rows->extent);
    all[op] = *rows;
    // This may create a `tensor.dim`, which the dependence graph must include.
    OpBuilder builder(op);
    for (Value result : op->getResults())
      getExtents(builder, result);
  };
  for (auto op : block.getOps<linalg::LinalgOp>())
    if (llvm::none_of(op->getOperands(), [](Value operand) {
          return operand.getDefiningOp<tensor::ExtractSliceOp>();
        }))
      add(op, findRowLoop(op));
  for (auto nest : block.getOps<NestOp>())
    add(nest, findRowLoop(nest, batches));
  return all;
}

static void blockRows(Block &block) {
  RowLoops all = findRowLoops(block);
  if (all.size() < 2)
    return;
  ClusterGraph graph(block);
  graph.addDependences([&](Operation *op) { return all.contains(op); },
                       [&](OpOperand &use, Operation *user) -> unsigned {
                         return isAligned(use, user, all);
                       });
  DenseMap<Cluster *, size_t> sizes;
  for (Operation *op : llvm::make_first_range(all))
    sizes[graph.getCluster(op)] = estimateCodeSize(op);
  for (auto [producer, consumer] : graph.getCandidates()) {
    Cluster *a = graph.getCluster(producer), *b = graph.getCluster(consumer);
    size_t size = sizes[a] + sizes[b];
    if (a == b || size > kMaxBlockCode || !ClusterGraph::getDepth(a, b))
      continue;
    if (Cluster *merged = graph.merge(a, b))
      sizes[merged] = size;
  }
  for (Cluster *cluster : graph.reorder()) {
    if (cluster->ops.size() < 2)
      continue;
    BlockBuilder builder(cluster->ops, all);
    bool isWorthwhile = builder.isWorthwhile();
    LDBG() << (isWorthwhile ? "blocked " : "did not block ")
           << cluster->ops.size() << " ops from "
           << cluster->ops.front()->getLoc() << " on";
    if (isWorthwhile)
      builder.build();
  }
}

namespace {
struct BlockRowsPass : autodiff::impl::BlockRowsPassBase<BlockRowsPass> {
  void runOnOperation() override {
    SetVector<Block *> blocks;
    getOperation().walk(
        [&](linalg::LinalgOp op) { blocks.insert(op->getBlock()); });
    for (Block *block : blocks)
      blockRows(*block);
  }
};
} // namespace

#undef DEBUG_TYPE
