//===- UnrollShortLoops.cpp - Vectors across short rows -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Layouts.h"
#include "Unrolling.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_UNROLLSHORTLOOPSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Whether the loops of `nest` from `first` on walk all its tensors in the
/// order of their elements, so that they collapse into one.
static bool isFlat(NestOp nest, unsigned first) {
  ValueRange loops = nest.getInductionVars().drop_front(first);
  auto isOnlyIndex = [&](OpOperand &use) {
    std::optional<Access> access = Access::get(use.getOwner());
    return access && access->getIndices().size() >= loops.size() &&
           llvm::equal(access->getIndices().take_back(loops.size()), loops);
  };
  return isLeaf(nest) && llvm::all_of(loops, [&](Value index) {
           return llvm::all_of(index.getUses(), isOnlyIndex);
         });
}

namespace {
/// Compares two ways to run the short loops inside one iteration of a long
/// one. Costs are in instructions.
class Rows {
public:
  Rows(NestOp root, unsigned longLoop, const FreeLayouts &free)
      : root(root), free(free),
        variations(root, root.getInductionVars()[longLoop]),
        lanes(double(CostModel(root).getLanes())) {
    if (computesInF64(root))
      lanes /= 2;
    if (!isLeaf(root))
      maxSize = CostModel(root).getMaxUnrolledSize(
          estimateVolume(root.getStaticExtents().take_front(longLoop + 1)));
    add(root, longLoop + 1, 1);
    // A loop of a few rows leaves lanes idle.
    double numRows = estimateVolume(root.getStaticExtents()[longLoop]);
    acrossCost *= std::ceil(numRows / lanes) * lanes / numRows;
  }

  bool isWorthUnrolling() {
    // The longer code must clearly pay, since it takes longer to compile.
    return isPossible && size <= maxSize &&
           1.25 * (scatters ? scalarCost : acrossCost) < alongCost;
  }

private:
  void add(NestOp nest, unsigned firstLoop, double runs);
  /// The cost of one element of `access`, with vectors across rows.
  double getCostAcross(Access access);

  NestOp root;
  const FreeLayouts &free;
  Variations variations;
  double lanes;
  bool isPossible = true, scatters = false;
  /// The code after unrolling, and its limit.
  double size = 0, maxSize = CostModel::maxBodySize;
  /// With vectors along the rows, across the rows, and with no vectors.
  double alongCost = 0, acrossCost = 0, scalarCost = 0;
};
} // namespace

double Rows::getCostAcross(Access access) {
  OperandRange indices = access.getIndices();
  auto varies = [&](Value index) { return bool(variations[index]); };
  auto first = llvm::find_if(indices, varies);
  if (first == indices.end())
    return 1 / lanes;
  if (llvm::count_if(indices, varies) == 1 &&
      variations[*first].isContiguous()) {
    ArrayRef<int64_t> after =
        access.getType().getShape().drop_front(first - indices.begin() + 1);
    if (getStaticVolume(after) == 1 || free.isFree(access.getBase()))
      return 1 / lanes;
    return access.getStore() ? 2 : 1;
  }
  // Shuffles take every second or third element of a few vectors.
  if (first + 1 == indices.end() && variations[*first].isNearlyContiguous() &&
      !access.getStore())
    return double(std::abs(variations[*first].step)) / lanes;
  if (StoreOp store = access.getStore())
    scatters |= store.getKind() != arith::AtomicRMWKind::assign;
  // Each lane's index is extracted, and then its element moved.
  return 3;
}

void Rows::add(NestOp nest, unsigned firstLoop, double runs) {
  constexpr double kLoopCost = 1, kHorizontalCost = 12;
  ArrayRef<int64_t> extents = nest.getStaticExtents().drop_front(firstLoop);
  auto fits = [](Type type) {
    return fitsRegisters(type, CostModel::maxShortExtent);
  };
  isPossible &= llvm::all_of(extents, CostModel::isShort) &&
                !llvm::is_contained(extents, 0) && canUnroll(nest) &&
                (nest == root || llvm::all_of(nest.getResultTypes(), fits));
  if (!isPossible)
    return;
  double points = runs * estimateVolume(extents);
  bool isVector =
      !extents.empty() && isLeaf(nest) &&
      !llvm::is_contained(nest.getOrdered(), nest.getNumLoops() - 1);
  double length = !isVector                 ? 1
                  : isFlat(nest, firstLoop) ? estimateVolume(extents)
                                            : double(extents.back());
  double rows = isVector ? points / length : 0;
  double steps = isVector ? rows * std::ceil(length / lanes) : points;
  double work = double(getArithmeticCost(nest));
  size += points * double(estimateCodeSize(nest));
  for (auto inner : nest.getOps<NestOp>()) {
    work -= double(getArithmeticCost(inner));
    size -= points * double(estimateCodeSize(inner));
    add(inner, 0, points);
  }
  alongCost += steps * work + rows * kLoopCost;
  acrossCost += points * work / lanes;
  scalarCost += points * work;

  std::optional<Variations> along;
  if (isVector)
    along.emplace(nest, nest.getInductionVars().back());
  for (Access access : getAccesses(nest)) {
    if (access.getOp()->getParentOfType<NestOp>() != nest)
      continue;
    auto varies = [&](Value index) { return along && (*along)[index]; };
    bool isPerPoint = !isVector || llvm::any_of(access.getIndices(), varies);
    bool isStrided =
        isVector && isPerPoint && !varies(access.getIndices().back());
    alongCost += isStrided           ? points
                 : isPerPoint        ? steps / 2
                 : access.getStore() ? rows * kHorizontalCost
                                     : rows;
    // What passes between the parts of a row will stay in registers.
    if (isDefinedOutside(root, access.getBase()) ||
        llvm::is_contained(root.getDestinations(), access.getBase())) {
      acrossCost += (isPerPoint ? points : rows) * getCostAcross(access);
      scalarCost += isPerPoint ? points : rows;
    }
  }
}

/// A short loop around the vectorized one of `nest`, in which all stores
/// combine into the same elements. Unrolled, it keeps those in registers.
static std::optional<unsigned> findShortReduction(NestOp nest) {
  if (nest.getNumLoops() < 2 || !nest.getOrdered().empty() || !isLeaf(nest) ||
      !canUnroll(nest))
    return std::nullopt;
  SmallVector<Access> accesses = getAccesses(nest);
  for (unsigned loop : llvm::reverse(llvm::seq(nest.getNumLoops() - 1))) {
    int64_t extent = nest.getStaticExtents()[loop];
    auto isOtherLoop = [&](Value index) {
      return isDefinedOutside(nest, index) ||
             (isa<BlockArgument>(index) &&
              index != nest.getInductionVars()[loop]);
    };
    auto staysPut = [&](Access access) {
      return !access.getStore() ||
             (access.getOp()->getParentOp() == nest &&
              llvm::all_of(access.getIndices(), isOtherLoop));
    };
    // Loops that collapse into one make long vectors already.
    if (extent > 0 && CostModel::isShort(extent) && !isFlat(nest, loop) &&
        extent * estimateCodeSize(nest) <= CostModel::maxBodySize &&
        llvm::all_of(accesses, staysPut))
      return loop;
  }
  return std::nullopt;
}

namespace {
struct UnrollShortLoopsPass
    : autodiff::impl::UnrollShortLoopsPassBase<UnrollShortLoopsPass> {
  void runOnOperation() override {
    FreeLayouts free(getOperation());
    SmallVector<std::pair<NestOp, unsigned>> chosen;
    getOperation().walk<WalkOrder::PreOrder>([&](NestOp nest) {
      ArrayRef<int64_t> extents = nest.getStaticExtents();
      // Otherwise a short last loop can still take the vectors, in place of the
      // shorter nests inside it.
      for (unsigned kept : {countLongLoops(nest), nest.getNumLoops()}) {
        if (kept && nest.getOrdered().empty() &&
            (kept < extents.size() || !isLeaf(nest)) &&
            !isFlat(nest, kept - 1) &&
            Rows(nest, kept - 1, free).isWorthUnrolling()) {
          chosen.emplace_back(nest, kept);
          return WalkResult::skip();
        }
      }
      return WalkResult::advance();
    });
    Unroller unroller(CostModel::maxShortExtent);
    for (auto [nest, numKept] : chosen) {
      nest.getBody()->walk([&](NestOp inner) { unroller.unroll(inner); });
      unroller.unrollLoops(nest, numKept, nest.getNumLoops() - numKept);
    }
    getOperation().walk([&](NestOp nest) {
      while (std::optional<unsigned> loop = findShortReduction(nest))
        unroller.unrollLoops(nest, *loop, 1);
    });
  }
};
} // namespace
