//===- Layouts.cpp - Choosing the last axis of tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layouts.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/LinearAccess.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Contraction.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The destination through which a nest writes `version`, or null.
static Value getDestination(OpResult version) {
  auto nest = dyn_cast<NestOp>(version.getOwner());
  return nest ? nest.getDestinations()[version.getResultNumber()] : Value();
}

/// Whether `op` is a contraction that is about as fast in any layout. A
/// convolution is not.
static bool takesAnyLayout(Operation *op) {
  auto contraction = dyn_cast<linalg::LinalgOp>(op);
  return contraction &&
         llvm::all_of(contraction.getIndexingMapsArray(), [](AffineMap map) {
           return map.isProjectedPermutation(
               /*allowZeroInResults=*/true);
         });
}

/// Appends the later versions of `versions[0]`. Fails if an op depends on the
/// layout of one. A contraction in a loop does: its operand may be a copy that
/// was made for its sake.
static LogicalResult findVersions(FreeLayouts::Versions &versions) {
  for (size_t i = 0; i < versions.size(); ++i) {
    OpResult version = versions[i];
    for (OpOperand &use : version.getUses()) {
      Operation *user = use.getOwner();
      if (!isa<NestOp, tensor::ExtractOp>(user) &&
          !(takesAnyLayout(user) &&
            user->getBlock() == version.getParentBlock()))
        return failure();
      // The inits of a nest or a contraction are its last operands.
      if (isConsuming(use))
        versions.push_back(user->getOpResult(use.getOperandNumber() +
                                             user->getNumResults() -
                                             user->getNumOperands()));
    }
  }
  return success();
}

static bool isRelayout(NestOp nest) {
  StoreOp store = matchMap(nest);
  return store && store->hasAttr(kRelayoutAttrName);
}

FreeLayouts::FreeLayouts(Operation *root) {
  root->walk([&](Operation *op) {
    auto nest = dyn_cast<NestOp>(op);
    if (nest ? isRelayout(nest) : !takesAnyLayout(op))
      return;
    for (OpResult result : op->getResults()) {
      Versions versions = {result};
      if (cast<ShapedType>(result.getType()).getRank() < 2 ||
          !isFresh(getInit(result)) || failed(findVersions(versions)))
        continue;
      for (OpResult version : versions)
        members.insert_range(
            std::array<Value, 2>{version, getDestination(version)});
      tensors.push_back(std::move(versions));
    }
  });
}

//===----------------------------------------------------------------------===//
// Choosing
//===----------------------------------------------------------------------===//

std::optional<size_t> kernel::findWalkedAxis(Access access,
                                             const Variations &variations) {
  OperandRange indices = access.getIndices();
  auto varies = [&](Value index) { return bool(variations[index]); };
  auto first = llvm::find_if(indices, varies);
  if (llvm::count_if(indices, varies) != 1 ||
      !variations[*first].isContiguous())
    return std::nullopt;
  return first - indices.begin();
}

bool kernel::isDense(ShapedType type, size_t axis) {
  return getStaticVolume(type.getShape().drop_front(axis + 1)) == 1;
}

/// The loop of `leaf` along which the fewest accesses are strided, whatever the
/// free layouts are. In a tie, a last loop that leaves most lanes idle loses.
static unsigned chooseVectorLoop(NestOp leaf, const FreeLayouts &free,
                                 int64_t lanes) {
  unsigned last = leaf.getNumLoops() - 1, best = last;
  int64_t fewest = INT64_MAX;
  for (unsigned loop : llvm::reverse(llvm::seq(last + 1))) {
    if (loop != last &&
        estimateVolume(leaf.getStaticExtents()[loop]) < double(lanes))
      continue;
    Variations variations(leaf, leaf.getInductionVars()[loop]);
    int64_t strided = llvm::count_if(getAccesses(leaf), [&](Access access) {
      std::optional<size_t> axis = findWalkedAxis(access, variations);
      if (axis)
        return !free.isFree(access.getBase()) &&
               !isDense(access.getType(), *axis);
      return llvm::any_of(access.getIndices(),
                          [&](Value index) { return bool(variations[index]); });
    });
    bool isIdle =
        2 * estimateVolume(leaf.getStaticExtents()[best]) < double(lanes);
    if (strided < fewest || (strided == fewest && isIdle))
      std::tie(best, fewest) = std::pair(loop, strided);
  }
  return best;
}

/// For each tensor or destination, and each of its axes, the accesses that gain
/// if that axis is the last. A strided store costs twice what a load does.
using Votes = DenseMap<std::pair<Value, size_t>, double>;

static Votes collectVotes(Operation *root, const FreeLayouts &free) {
  Votes votes;
  int64_t lanes = CostModel(root).getLanes();
  root->walk([&](NestOp leaf) {
    if (!leaf.getNumLoops() || !isLeaf(leaf))
      return;
    unsigned loop = chooseVectorLoop(leaf, free, lanes);
    // A loop that fills no vector gains little.
    double weight = std::min(
        estimateVolume(leaf.getStaticExtents()[loop]) / double(lanes), 1.0);
    for (Operation *op = leaf; op; op = op->getParentOp()) {
      if (auto nest = dyn_cast<NestOp>(op))
        weight *= estimateVolume(nest.getStaticExtents());
      else if (isa<LoopLikeOpInterface>(op))
        weight *= CostModel::typicalExtent;
    }
    Variations variations(leaf, leaf.getInductionVars()[loop]);
    SmallVector<Access> accesses = getAccesses(leaf);
    // A scatter is scalar code, to which layouts matter little.
    if (llvm::any_of(accesses, [&](Access access) {
          return access.getStore() &&
                 llvm::any_of(access.getIndices(), [&](Value index) {
                   return variations[index].kind == Variation::Arbitrary;
                 });
        }))
      weight /= 4;
    for (Access access : accesses)
      if (std::optional<size_t> axis = findWalkedAxis(access, variations))
        votes[{access.getBase(), *axis}] +=
            weight * (access.getStore() ? 2 : 1);
  });
  return votes;
}

//===----------------------------------------------------------------------===//
// Transposing
//===----------------------------------------------------------------------===//

Value kernel::buildTransposed(OpBuilder &builder, Location loc, Value tensor,
                              size_t axis, bool isBack) {
  Extents shape = getExtents(builder, tensor);
  SmallVector<size_t> order =
      moveToEnd<size_t>(llvm::to_vector(llvm::seq(shape.size())), axis);
  Extents moved = shape;
  for (auto [to, from] : llvm::enumerate(order))
    moved[isBack ? from : to] = shape[isBack ? to : from];
  return buildMap(builder, loc, moved, getElementTypeOrSelf(tensor),
                  [&](ValueRange indices) {
                    SmallVector<Value> source(indices);
                    for (auto [to, from] : llvm::enumerate(order))
                      source[isBack ? to : from] = indices[isBack ? from : to];
                    return tensor::ExtractOp::create(builder, loc, tensor,
                                                     source);
                  });
}

static void makeLast(const FreeLayouts::Versions &versions, size_t axis,
                     DenseMap<Operation *, SmallVector<AffineMap>> &newMaps) {
  Operation *first = versions.front().getOwner();
  Value old = getInit(versions.front());
  OpBuilder builder(first);
  Extents shape = moveToEnd<OpFoldResult>(getExtents(builder, old), axis);
  auto splat = old.getDefiningOp<tensor::SplatOp>();
  Value init =
      splat
          ? buildSplat(builder, old.getLoc(), shape, splat.getInput())
          : buildEmpty(builder, old.getLoc(), shape, getElementTypeOrSelf(old));
  auto type = cast<RankedTensorType>(init.getType());

  auto transpose = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (std::optional<Access> access = Access::get(user)) {
      SmallVector<Value> indices = access->getIndices();
      access->redirect(access->getBase(), moveToEnd<Value>(indices, axis));
    } else if (auto contraction = dyn_cast<linalg::LinalgOp>(user)) {
      AffineMap &map =
          newMaps.try_emplace(user, contraction.getIndexingMapsArray())
              .first->second[use.getOperandNumber()];
      map = AffineMap::get(map.getNumDims(), map.getNumSymbols(),
                           moveToEnd(map.getResults(), axis), map.getContext());
    }
  };
  OpOperand &start =
      first->getOpOperand(first->getNumOperands() - first->getNumResults() +
                          versions.front().getResultNumber());
  transpose(start);
  start.set(init);
  for (OpResult version : versions) {
    for (Value base : {Value(version), getDestination(version)}) {
      if (!base)
        continue;
      for (OpOperand *use :
           llvm::to_vector(llvm::make_pointer_range(base.getUses())))
        transpose(*use);
      base.setType(base == version ? Type(type)
                                   : MemRefType::get(type.getShape(),
                                                     type.getElementType()));
    }
  }
}

namespace {
struct ChooseLayoutsPass
    : autodiff::impl::ChooseLayoutsPassBase<ChooseLayoutsPass> {
  void runOnOperation() override {
    FreeLayouts free(getOperation());
    Votes votes = collectVotes(getOperation(), free);
    DenseMap<Operation *, SmallVector<AffineMap>> newMaps;
    for (const FreeLayouts::Versions &versions : free.getTensors()) {
      auto type = cast<ShapedType>(versions.front().getType());
      SmallVector<double> sums(type.getRank());
      for (auto [axis, sum] : llvm::enumerate(sums))
        for (OpResult version : versions)
          sum += votes.lookup({version, axis}) +
                 votes.lookup({getDestination(version), axis});
      // Of equal sums, the later axis wins.
      size_t best = sums.rend() - llvm::max_element(llvm::reverse(sums)) - 1;
      if (!isDense(type, best))
        makeLast(versions, best, newMaps);
    }
    getOperation().walk([&](linalg::LinalgOp op) {
      auto found = newMaps.find(op);
      if (found == newMaps.end())
        return;
      ScalarBuilder b(op.getLoc(), op);
      op->getResult(0).replaceAllUsesWith(
          buildContraction(b, op->getOperands(), found->second));
      newMaps.erase(found);
      op.erase();
    });
  }
};
} // namespace
