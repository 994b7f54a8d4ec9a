//===- InlineMaps.cpp - Computing elements where they are read ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Contractions.h"
#include "Invariants.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/SetOperations.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_INLINEMAPSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The largest share of a tensor that counts as a few of its elements.
static constexpr double maxPartialShare = 1.0 / 16;

/// Finds the tensors that some op may update in place. Moving a read of one
/// past the update would force a copy, which could cost far more than the
/// update.
static DenseSet<Value> findUpdatedTensors(Operation *root) {
  DenseSet<Value> updated;
  root->walk([&](Operation *user) {
    for (OpOperand &use : user->getOpOperands()) {
      if (!isa<TensorType>(use.get().getType()) || isView(user) ||
          !isConsuming(use))
        continue;
      Value tensor = skipViews(use.get());
      if (!user->hasTrait<OpTrait::IsTerminator>() ||
          user->getBlock() != tensor.getParentBlock())
        updated.insert(tensor);
    }
  });
  return updated;
}

static bool areEqualIndices(Value a, Value b, unsigned depth = 4) {
  Operation *left = a.getDefiningOp(), *right = b.getDefiningOp();
  return a == b || (depth && left && right && left->getNumResults() == 1 &&
                    !left->getNumRegions() && isMemoryEffectFree(left) &&
                    OperationEquivalence::isEquivalentTo(
                        left, right,
                        [&](Value x, Value y) {
                          return success(areEqualIndices(x, y, depth - 1));
                        },
                        /*markEquivalent=*/nullptr,
                        OperationEquivalence::IgnoreLocations));
}

/// Whether each loop of `nest` drives its own index of `access`. No two
/// iterations then read the same element, unless an axis is broadcast at run
/// time. With `skipsLast`, the last loop need not drive an index.
static bool readsEachElementOnce(NestOp nest, Access access, bool skipsLast) {
  llvm::SmallBitVector isTaken(access.getIndices().size());
  for (Value inductionVar : nest.getInductionVars()) {
    Variations variations(nest, inductionVar);
    bool isFollowed = false;
    for (auto [axis, index] : llvm::enumerate(access.getIndices())) {
      if (!variations[index])
        continue;
      if (isTaken[axis] || variations[index].kind == Variation::Arbitrary)
        return false;
      isTaken[axis] = isFollowed = true;
    }
    if (!isFollowed &&
        !(skipsLast && inductionVar == nest.getInductionVars().back()))
      return false;
  }
  return true;
}

/// Whether `nest` is a scan along its rows, which a CPU runs without vectors.
static bool isScalarScan(NestOp nest) {
  return llvm::is_contained(nest.getOrdered(), nest.getNumLoops() - 1) &&
         !Target::get(nest).warpSize;
}

static bool isInLoop(Operation *op) {
  return op->getParentOfType<LoopLikeOpInterface>() != nullptr;
}

/// Whether an op after `map`, up to the one that holds `read`, may overwrite
/// `tensor`.
static bool isUpdatedBetween(Value tensor, NestOp map, Operation *read) {
  Block *block = map->getBlock();
  Operation *reader = block->findAncestorOpInBlock(*read);
  return !reader || llvm::any_of(getAliasUses(tensor), [&](OpOperand *use) {
    Operation *writer = block->findAncestorOpInBlock(*use->getOwner());
    return writer && map->isBeforeInBlock(writer) &&
           !reader->isBeforeInBlock(writer) && isConsuming(*use);
  });
}

/// Estimates the fraction of its tensor that `read` accesses in one run of the
/// enclosing nest. With `expectsSlice`, a loop is assumed to be short if its
/// extent is dynamic and not one of the tensor's.
static double estimateShare(tensor::ExtractOp read, bool expectsSlice) {
  auto nest = read->getParentOfType<NestOp>();
  if (!nest)
    return 0;
  if (nest->getParentOfType<NestOp>())
    return 1;
  OpBuilder builder(read);
  Extents shape = getExtents(builder, read.getTensor());
  SmallVector<int64_t> loops;
  for (auto [inductionVar, extent] :
       llvm::zip_equal(nest.getInductionVars(), nest.getExtents())) {
    Variations variations(nest, inductionVar);
    if (llvm::none_of(read.getIndices(),
                      [&](Value index) { return bool(variations[index]); }))
      continue;
    bool isShort = expectsSlice && !llvm::is_contained(shape, extent);
    loops.push_back(getConstantIntValue(extent).value_or(
        isShort ? 1 : ShapedType::kDynamic));
  }
  ArrayRef<int64_t> whole = read.getTensor().getType().getShape();
  if (llvm::count_if(loops, ShapedType::isDynamic) <
      llvm::count_if(whole, ShapedType::isDynamic))
    return 0;
  return estimateVolume(loops) / std::max(estimateVolume(whole), 1.0);
}

/// Rewrites `read` to read the same element from the source of its view.
static void readThroughViews(tensor::ExtractOp read) {
  Value view = read.getTensor(), source = skipViews(view);
  ImplicitLocOpBuilder builder(read.getLoc(), read);
  Extents from = getExtents(builder, source), to = getExtents(builder, view);
  SmallVector<Value> indices = read.getIndices();
  if (from != to) {
    Index position = linearize(builder, indices, to);
    indices.resize(from.size());
    // The read is in bounds, so no extent is 0 when it runs.
    for (size_t axis : llvm::reverse(llvm::seq(from.size()))) {
      Index extent = Index(builder, from[axis]).max(1);
      indices[axis] = (axis == 0 ? position : position % extent).getValue();
      if (axis != 0)
        position = position / extent;
    }
  }
  Access::get(read)->redirect(source, indices);
}

/// Erases the views of `tensor`, which have no other users.
static void eraseViews(Value tensor) {
  for (Operation *view : llvm::to_vector(tensor.getUsers())) {
    assert(isView(view) && "all reads must have been inlined");
    eraseViews(view->getResult(0));
    view->erase();
  }
}

namespace {
class Map {
public:
  Map(NestOp nest, StoreOp store);

  /// Substitutes the map into its readers, if that is the better choice.
  LogicalResult tryInlining(const DenseSet<Value> &updated);

  /// Whether the map should run once before its loop, while a reader stays.
  bool isWorthHoisting(const DenseSet<Operation *> &invariants) {
    return invariants.contains(nest) &&
           getArithmeticCost(nest) > CostModel::maxRepeatedCost &&
           !llvm::set_is_subset(readers, invariants);
  }

  /// Lets the contractions that read a strided view read its source instead.
  /// Erases the map, and succeeds, if it has no other readers.
  LogicalResult tryFoldingIntoContractions(const DenseSet<Value> &updated);

  /// Computes only the elements that are read, if those are few. The reads may
  /// be scalar code, lie in inner blocks, or go through reshapes.
  LogicalResult tryInliningPartly(const DenseSet<Value> &updated);

  /// If all readers broadcast an axis of the map to the same extent at run
  /// time, makes the map compute over that extent, so that it can fuse with
  /// them.
  void widen(const DenseSet<Value> &updated);

private:
  bool canMoveToReaders(const DenseSet<Value> &updated);
  bool isStridedView();
  bool isCheap();
  bool looksUpRows();
  bool isPieceOfRow();
  bool isWorthInliningPartly(ArrayRef<tensor::ExtractOp> allReads);
  bool mergeReads();
  void inlineAt(tensor::ExtractOp read);

  NestOp nest;
  StoreOp store;
  SmallVector<Access> sources;
  SmallVector<tensor::ExtractOp> reads;
  /// The nests in the map's block that contain `reads`.
  SetVector<NestOp> readers;
  /// Whether the map's result has uses other than `reads`.
  bool escapes = false;
};
} // namespace

Map::Map(NestOp nest, StoreOp store)
    : nest(nest), store(store), sources(getAccesses(nest)) {
  llvm::erase_if(sources, [](Access access) { return access.getStore(); });
  for (Operation *user : nest->getUsers()) {
    auto read = dyn_cast<tensor::ExtractOp>(user);
    auto reader = user->getParentOfType<NestOp>();
    if (read && reader && reader->getBlock() == nest->getBlock()) {
      reads.push_back(read);
      readers.insert(reader);
    } else {
      escapes = true;
    }
  }
}

bool Map::isStridedView() {
  if (sources.size() != 1 ||
      store.getValue().getDefiningOp() != sources[0].getOp() ||
      !nest.getOps<CheckOp>().empty())
    return false;
  return llvm::all_of(nest.getInductionVars(), [&](Value inductionVar) {
    Variations variations(nest, inductionVar);
    return llvm::none_of(sources[0].getIndices(), [&](Value index) {
      return variations[index].kind == Variation::Arbitrary;
    });
  });
}

/// Whether computing an element takes no more memory traffic than reading it.
bool Map::isCheap() {
  llvm::SmallDenseSet<Value> large;
  size_t numLargeReads = 0;
  for (Access source : sources) {
    if (llvm::count_if(source.getType().getShape(), [](int64_t extent) {
          return extent != 1;
        }) < nest.getNumLoops())
      continue;
    large.insert(source.getBase());
    // A read inside a branch is not counted, since only one side runs.
    numLargeReads += source.getOp()->getParentOp() == nest;
  }
  return large.size() <= 1 && numLargeReads <= 1 &&
         getArithmeticCost(nest) <= CostModel::maxRepeatedCost &&
         nest.getOps<CheckOp>().empty();
}

/// Whether the map copies whole rows of a table that is no larger than its
/// result, and all readers run along those rows. Each then repeats only one
/// lookup for a row, and reads less memory.
bool Map::looksUpRows() {
  CostModel costs(nest);
  auto copy = store.getValue().getDefiningOp<tensor::ExtractOp>();
  if (costs.target.warpSize || !copy || nest.getNumLoops() < 2 ||
      nest.getStaticExtents().back() < costs.getLanes())
    return false;
  auto isAlongRow = [](NestOp loops, tensor::ExtractOp read) {
    Variations along(loops, loops.getInductionVars().back());
    ValueRange indices = read.getIndices();
    return !indices.empty() && along[indices.back()].step == 1 &&
           llvm::none_of(indices.drop_back(),
                         [&](Value index) { return bool(along[index]); });
  };
  std::optional<int64_t> table =
      getStaticVolume(copy.getTensor().getType().getShape());
  return isAlongRow(nest, copy) &&
         getArithmeticCost(nest) <= CostModel::maxSimpleCost &&
         table.value_or(0) <=
             getStaticVolume(nest.getStaticExtents()).value_or(INT64_MAX) &&
         llvm::all_of(reads, [&](tensor::ExtractOp read) {
           auto reader = read->getParentOfType<NestOp>();
           return reader.getNumLoops() && isAlongRow(reader, read);
         });
}

/// Whether the map's rows are pieces of its reader's, as the gates of a
/// recurrent cell are, and other nests read its source too. Fused with those,
/// it shares their arithmetic, and still runs row by row with its reader.
bool Map::isPieceOfRow() {
  auto isPiece = [&](tensor::ExtractOp read) {
    Extents own = nest.getExtents(),
            whole = read->getParentOfType<NestOp>().getExtents();
    return isa<scf::IfOp>(read->getParentOp()) && own.size() > 1 &&
           ArrayRef(own).drop_back() == ArrayRef(whole).drop_back() &&
           own.back() != whole.back();
  };
  auto isShared = [&](Access source) {
    return llvm::any_of(source.getBase().getUsers(), [&](Operation *user) {
      auto other = user->getParentOfType<NestOp>();
      return other && other != nest && other->getBlock() == nest->getBlock() &&
             other.getExtents() == nest.getExtents();
    });
  };
  return !Target::get(nest).warpSize && llvm::all_of(reads, isPiece) &&
         llvm::any_of(sources, isShared);
}

/// Merges all reads into one, if they are in one block and read the same
/// element. Returns whether it did.
bool Map::mergeReads() {
  tensor::ExtractOp first = reads.front();
  for (tensor::ExtractOp read : llvm::drop_begin(reads)) {
    if (read->getBlock() != first->getBlock() ||
        !llvm::equal(read.getIndices(), first.getIndices(),
                     [](Value a, Value b) { return areEqualIndices(a, b); }))
      return false;
    if (read->isBeforeInBlock(first))
      first = read;
  }
  for (tensor::ExtractOp read : reads) {
    if (read == first)
      continue;
    read.replaceAllUsesWith(first.getResult());
    read.erase();
  }
  reads = {first};
  return true;
}

void Map::inlineAt(tensor::ExtractOp read) {
  IRMapping mapping;
  for (auto [written, index] : llvm::zip(store.getIndices(), read.getIndices()))
    if (written.getParentBlock() == nest.getBody() &&
        isa<BlockArgument>(written))
      mapping.map(written, index);
  OpBuilder builder(read);
  for (Operation &op : *nest.getBody())
    if (&op != store)
      builder.clone(op, mapping)->walk([](BroadcastIndexOp copy) {
        // Fold a broadcast of a broadcast, which would hide that two indices
        // are equal.
        SmallVector<OpFoldResult> unused;
        std::ignore = copy->fold(unused);
      });
  read.replaceAllUsesWith(mapping.lookupOrDefault(store.getValue()));
  read.erase();
}

LogicalResult Map::tryFoldingIntoContractions(const DenseSet<Value> &updated) {
  auto findUse = [&]() -> OpOperand * {
    for (OpOperand *use : getAliasUses(nest.getResult(0))) {
      auto slice = use->get().getDefiningOp<tensor::ExtractSliceOp>();
      Value whole = slice ? slice.getSource() : use->get();
      if (isContraction(use->getOwner()) && whole == nest.getResult(0))
        return use;
    }
    return nullptr;
  };
  if (!escapes || !findUse() || !isStridedView())
    return failure();
  Value source = sources[0].getBase();
  // Each round removes a use of the map.
  while (OpOperand *use = findUse()) {
    Operation *reader = use->getOwner();
    // A view outside a loop may be packed better than its source.
    if (reader->getBlock() != nest->getBlock() ||
        (updated.contains(skipViews(source)) &&
         isUpdatedBetween(source, nest, reader)) ||
        failed(foldViewIntoContraction(nest, *use)))
      return failure();
  }
  if (!nest->use_empty())
    return failure();
  nest.erase();
  return success();
}

/// Whether the map can run where its readers do. It cannot if a source may be
/// overwritten before that.
bool Map::canMoveToReaders(const DenseSet<Value> &updated) {
  auto isOverwritten = [&](Access source) {
    Value tensor = skipViews(source.getBase());
    return updated.contains(tensor) &&
           llvm::any_of(reads, [&](Operation *read) {
             return isUpdatedBetween(tensor, nest, read);
           });
  };
  return !escapes && !reads.empty() && llvm::none_of(sources, isOverwritten);
}

LogicalResult Map::tryInlining(const DenseSet<Value> &updated) {
  if (!canMoveToReaders(updated))
    return failure();

  if (!isStridedView()) {
    size_t size = estimateCodeSize(nest);
    bool isCostly = getArithmeticCost(nest) > CostModel::maxSimpleCost;
    for (NestOp reader : readers)
      if (!isSimple(reader) || (isCostly && isScalarScan(reader)) ||
          estimateCodeSize(reader) + size > CostModel::maxBodySize)
        return failure();
    if (isCostly && isPieceOfRow())
      return failure();
    // A gather is hoisted out of a short last loop that does not move it.
    bool onlyMoves =
        getArithmeticCost(nest) == 0 && nest.getOps<CheckOp>().empty();
    auto isOnce = [&](tensor::ExtractOp read) {
      auto reader = read->getParentOfType<NestOp>();
      return readsEachElementOnce(
          reader, *Access::get(read),
          onlyMoves && reader.getNumLoops() > 2 &&
              CostModel::isShort(reader.getStaticExtents().back()));
    };
    bool isMerged = readers.size() == 1 && mergeReads();
    if (!llvm::all_of(reads, isOnce) ||
        !(isMerged || looksUpRows() ||
          (isCheap() &&
           double(reads.size()) * getArithmeticCost(nest) <=
               4 * CostModel::maxRepeatedCost * double(readers.size()))))
      return failure();
  }
  for (tensor::ExtractOp read : reads)
    inlineAt(read);
  nest.erase();
  return success();
}

bool Map::isWorthInliningPartly(ArrayRef<tensor::ExtractOp> allReads) {
  bool repeats = isInLoop(nest), isFree = sources.empty() || isStridedView();
  // The reverse pass applies views to a tensor of coordinates, to find which
  // element of a view's source is read. Such a tensor should never be stored.
  bool holdsCoordinates = isFree && store.getValue().getType().isInteger(64);
  if (repeats && holdsCoordinates)
    return true;
  // A map outside any loop may have been hoisted to save work in one, so it is
  // inlined only if it costs nothing.
  if (!repeats &&
      (!isFree || (!holdsCoordinates && llvm::any_of(allReads, isInLoop))))
    return false;
  double share = 0;
  for (tensor::ExtractOp read : allReads) {
    bool isDirect = read.getTensor() == nest.getResult(0);
    share += estimateShare(read, /*expectsSlice=*/isFree && isDirect);
  }
  return share <= maxPartialShare;
}

LogicalResult Map::tryInliningPartly(const DenseSet<Value> &updated) {
  // In a chain of maps that each read their input twice, inlining doubles the
  // reads at every step. This limit stops that growth.
  constexpr size_t maxMultipliedReads = 16;
  auto isCheck = [](CheckOp) { return WalkResult::interrupt(); };
  if (getStaticVolume(nest.getStaticExtents()).value_or(INT64_MAX) <= 64 ||
      getArithmeticCost(nest) > CostModel::maxSimpleCost ||
      nest.walk(isCheck).wasInterrupted() || nest->getParentOfType<NestOp>())
    return failure();
  SmallVector<tensor::ExtractOp> allReads;
  for (OpOperand *use : getAliasUses(nest.getResult(0))) {
    allReads.push_back(dyn_cast<tensor::ExtractOp>(use->getOwner()));
    if (!allReads.back())
      return failure();
  }
  if ((sources.size() > 1 && allReads.size() > maxMultipliedReads) ||
      !isWorthInliningPartly(allReads))
    return failure();
  for (Access source : sources)
    if (updated.contains(skipViews(source.getBase())))
      for (Operation *read : allReads)
        if (isUpdatedBetween(source.getBase(), nest, read))
          return failure();

  for (tensor::ExtractOp read : allReads) {
    readThroughViews(read);
    inlineAt(read);
  }
  eraseViews(nest.getResult(0));
  nest.erase();
  return success();
}

void Map::widen(const DenseSet<Value> &updated) {
  if (!canMoveToReaders(updated))
    return;
  Operation *firstReader = *llvm::min_element(
      readers, [](NestOp a, NestOp b) { return a->isBeforeInBlock(b); });
  auto isAvailable = [&](Value extent) {
    Operation *definition = extent.getDefiningOp();
    return isDefinedOutside(firstReader, extent) &&
           (!definition || definition->getBlock() != nest->getBlock() ||
            definition->isBeforeInBlock(firstReader)) &&
           extent.getParentRegion()->isAncestor(nest->getParentRegion());
  };

  OpBuilder builder(nest);
  Extents shape = getExtents(builder, nest.getResult(0));
  Extents loops = nest.getExtents();
  for (auto [axis, narrow] : llvm::enumerate(shape)) {
    auto getBroadcast = [&](tensor::ExtractOp read) {
      return read.getIndices()[axis].getDefiningOp<BroadcastIndexOp>();
    };
    BroadcastIndexOp model = getBroadcast(reads.front());
    auto isAlike = [&](tensor::ExtractOp read) {
      BroadcastIndexOp broadcast = getBroadcast(read);
      return broadcast && broadcast.getFrom() == model.getFrom() &&
             OpFoldResult(broadcast.getTo()) == narrow;
    };
    if (!model || !llvm::all_of(reads, isAlike) ||
        !isAvailable(model.getFrom()))
      continue;

    auto loop = cast<BlockArgument>(store.getIndices()[axis]);
    builder.setInsertionPointToStart(nest.getBody());
    auto index = BroadcastIndexOp::create(builder, model.getLoc(), loop,
                                          model.getFrom(), model.getTo());
    loop.replaceAllUsesExcept(index, index);
    store.getIndicesMutable()[axis].set(loop);
    for (tensor::ExtractOp read : reads)
      read.getIndicesMutable()[axis].set(getBroadcast(read).getIndex());
    narrow = loops[loop.getArgNumber()] = getAsOpFoldResult(model.getFrom());
  }
  if (loops == nest.getExtents())
    return;

  nest->moveBefore(firstReader);
  builder.setInsertionPoint(nest);
  setExtents(nest, loops);
  Type elementType = store.getValue().getType();
  Value init = buildEmpty(builder, nest.getLoc(), shape, elementType);
  nest.getInitsMutable()[0].set(init);
  nest.getResult(0).setType(cast<RankedTensorType>(init.getType()));
  nest.getDestinations()[0].setType(MemRefType::get(
      cast<ShapedType>(init.getType()).getShape(), elementType));
}

/// Makes the readers of `view` index its source, if that is a contraction and
/// `view` only splits a short axis off its last. Vectors must then run along
/// another axis, and only a contraction without views may change its layout.
static void readThroughSplit(kernel::ReshapeOp view) {
  Value source = view->getOperand(0);
  ArrayRef<int64_t> from = cast<ShapedType>(source.getType()).getShape(),
                    to = cast<ShapedType>(view.getType()).getShape();
  if (!isContraction(source.getDefiningOp()) || !source.hasOneUse() ||
      to.size() != from.size() + 1 || !getStaticVolume(to) ||
      from.drop_back() != to.drop_back(2) || to.back() < 2 || to.back() > 8 ||
      !llvm::all_of(view->getUsers(), llvm::IsaPred<tensor::ExtractOp>))
    return;
  for (Operation *user : llvm::to_vector(view->getUsers())) {
    ImplicitLocOpBuilder builder(user->getLoc(), user);
    Access read = *Access::get(user);
    SmallVector<Value> indices = read.getIndices();
    Value inner = indices.pop_back_val();
    indices.back() =
        (Index(builder, indices.back()) * to.back() + inner).getValue();
    read.redirect(source, indices);
  }
}

namespace {
struct InlineMapsPass : autodiff::impl::InlineMapsPassBase<InlineMapsPass> {
  void runOnOperation() override {
    CostModel costs(getOperation());
    SmallVector<linalg::LinalgOp> contractions;
    getOperation().walk([&](linalg::LinalgOp op) {
      // A GPU's library takes plain matrices only.
      if (!costs.target.warpSize)
        contractions.push_back(op);
    });
    llvm::for_each(contractions, splitLoopsAtTransposes);

    SmallVector<NestOp> nests;
    getOperation().walk([&](NestOp nest) { nests.push_back(nest); });
    DenseSet<Value> updated = findUpdatedTensors(getOperation());
    DenseSet<Operation *> invariants;
    getOperation().walk([&](scf::ForOp loop) {
      invariants.insert_range(findInvariants(loop));
    });
    // Visiting readers before their producers copies each map once, directly to
    // its final place.
    for (NestOp nest : llvm::reverse(nests)) {
      StoreOp store = matchMap(nest);
      if (!store || store->hasAttr(kRelayoutAttrName) ||
          succeeded(Map(nest, store).tryFoldingIntoContractions(updated)))
        continue;
      Map map(nest, store);
      if (!map.isWorthHoisting(invariants) &&
          failed(map.tryInlining(updated)) &&
          failed(map.tryInliningPartly(updated)))
        map.widen(updated);
    }
    // Inlining a product into its sum may have made a contraction.
    getOperation().walk([&](NestOp nest) { raiseToContraction(nest, costs); });
    getOperation().walk(readThroughSplit);
  }
};
} // namespace
