//===- CostModel.cpp - What is worth doing on a target --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/CostModel.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

size_t kernel::countOps(Operation *root) {
  size_t count = 0;
  root->walk([&](Operation *) { ++count; });
  return count;
}

/// The cost of an op that expands to a polynomial or a library call.
static constexpr int64_t functionCost = 20;

int64_t kernel::getOwnCost(Operation *op) {
  if (op->getNumResults() != 1 || op->getResult(0).getType().isIndex() ||
      Access::get(op))
    return 0;
  if (isa<arith::DivFOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp,
          arith::RemUIOp, math::SqrtOp, math::RsqrtOp>(op))
    return 8;
  if (isa<math::AbsFOp, math::CopySignOp, math::FmaOp, math::FloorOp,
          math::CeilOp, complex::ReOp, complex::ImOp, complex::CreateOp>(op))
    return 1;
  if (isa<complex::ConstantOp>(op))
    return 0;
  if (isa<complex::AddOp, complex::SubOp, complex::NegOp, complex::ConjOp>(op))
    return 2;
  if (isa<complex::MulOp>(op))
    return 6;
  return isa_and_present<math::MathDialect, complex::ComplexDialect>(
             op->getDialect())
             ? functionCost
             : 1;
}

size_t kernel::estimateCodeSize(Operation *root) {
  constexpr size_t functionSize = 12;
  size_t size = 0;
  root->walk([&](Operation *op) {
    size += getOwnCost(op) == functionCost ? functionSize : 1;
  });
  return size;
}

int64_t kernel::getArithmeticCost(Operation *root) {
  int64_t cost = 0;
  for (Region &region : root->getRegions())
    region.walk([&](Operation *op) { cost += getOwnCost(op); });
  return cost;
}

bool kernel::computesInF64(Operation *root) {
  auto isNarrow = [](Operation *op) {
    return WalkResult(success(
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<Float64Type>)));
  };
  return root->walk(isNarrow).wasInterrupted();
}

double kernel::estimateVolume(ArrayRef<int64_t> extents) {
  double volume = 1;
  for (int64_t extent : extents)
    volume *= double(ShapedType::isStatic(extent) ? extent
                                                  : CostModel::typicalExtent);
  return volume;
}

bool kernel::isSmallBuffer(ShapedType type) {
  constexpr int64_t maxBytes = 512;
  int64_t count = getStaticVolume(type.getShape()).value_or(0);
  return count > 0 &&
         count <= maxBytes / getElementBytes(type.getElementType());
}

//===----------------------------------------------------------------------===//
// Fusion
//===----------------------------------------------------------------------===//

int64_t CostModel::getLanes() const {
  return target.warpSize ? target.warpSize
                         : std::max<int64_t>(target.vectorBits / 32, 1);
}

/// A GEMM wins only if it uses the elements of each operand several times. It
/// needs strides, and so maps that are linear.
bool CostModel::isWorthGemm(Type elementType, ArrayRef<OpFoldResult> loops,
                            ArrayRef<AffineMap> maps) const {
  // On a GPU a small nest can share its launch with others.
  const int64_t minMultiplications = target.warpSize ? 1 << 13 : 512;
  bool isLinear = true;
  for (AffineMap map : maps)
    map.walkExprs([&](AffineExpr expr) {
      isLinear &= !isa<AffineBinaryOpExpr>(expr) ||
                  expr.getKind() <= AffineExprKind::Mul;
    });
  llvm::SmallBitVector isReused(maps.size());
  SmallVector<int64_t> work, thinWork;
  unsigned numLongRows = 0;
  for (auto [loop, extent] :
       llvm::enumerate(decomposeMixedValues(loops).first)) {
    llvm::SmallBitVector isInvariant(maps.size());
    for (auto [operand, map] : llvm::enumerate(maps))
      isInvariant[operand] = !map.isFunctionOfDim(loop);
    if (extent == 1 || isInvariant.count() != 1)
      continue;
    isReused |= isInvariant;
    work.push_back(extent);
    if (!isShort(extent) && !isInvariant[maps.size() - 1])
      ++numLongRows;
    else
      thinWork.push_back(extent);
  }
  // Many rows times a tiny matrix would give a GEMM's tiles too little to do.
  constexpr int64_t maxThinWork = 64;
  if (!target.warpSize && numLongRows == 1 && llvm::all_of(thinWork, isShort) &&
      getStaticVolume(thinWork).value_or(INT64_MAX) <= maxThinWork)
    return false;
  return isLinear && isa<Float32Type, Float64Type>(elementType) &&
         isReused.all() &&
         getStaticVolume(work).value_or(INT64_MAX) >= minMultiplications;
}

bool CostModel::hasTooFewRows(double numRows, double volume) const {
  // A nest of at most this many points runs on one core anyway.
  constexpr double smallVolume = 1 << 14;
  // Fused rows are tasks. A nest that is worth a task for each core of a large
  // processor must keep that many.
  constexpr double manyCores = 64;
  if (!target.warpSize && volume > manyCores * smallVolume)
    return numRows < manyCores;
  // A GPU's block runs a row of that size in about the time of the launches
  // that fusion saves.
  return numRows < double(target.numCores) &&
         (target.warpSize ? volume / numRows : volume) > smallVolume;
}

double CostModel::getMaxUnrolledSize(double numRows) const {
  return target.warpSize
             ? 0
             : std::clamp<double>(numRows, maxClusterSize, 8 * maxClusterSize);
}

/// A row that fills less than half a vector runs faster with vectors across
/// rows. A scalar `exp` costs as much as a second pass over eight vectors.
double CostModel::getMinRowLength(bool hasCostlyPrologue) const {
  // A GPU gives a short row few threads.
  if (target.warpSize)
    return 1;
  return double(getLanes()) * (hasCostlyPrologue ? 8 : 0.5);
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

static bool fitsLanes(Type type) {
  return isa<IndexType, Float16Type, BFloat16Type, Float32Type, Float64Type>(
             type) ||
         (type.isSignlessInteger() &&
          llvm::is_contained({1, 8, 16, 32, 64}, type.getIntOrFloatBitWidth()));
}

static bool canVectorize(Operation *op, const Variations &variations) {
  if (variations.isInvariant(op) || isa<memref::PrefetchOp>(op))
    return true;
  if (std::optional<Access> access = Access::get(op))
    return access->getIndices().size() == 1 &&
           fitsLanes(access->getType().getElementType());
  return (isa<CheckOp, BroadcastIndexOp, scf::IfOp, scf::YieldOp>(op) ||
          OpTrait::hasElementwiseMappableTraits(op)) &&
         llvm::all_of(op->getOperandTypes(), fitsLanes) &&
         llvm::all_of(op->getResultTypes(), fitsLanes);
}

double CostModel::estimateScalarCost(NestOp nest) const {
  double cost =
      double(getArithmeticCost(nest) + getAccesses(nest).size() + 1) / 2;
  // Rows differ in length, so the end of each is a mispredicted branch.
  constexpr double misprediction = 20;
  if (nest.getNumLoops() == 1 && getSparseRow(nest))
    cost += misprediction / typicalRow;
  return cost;
}

double CostModel::estimateVectorCost(NestOp nest, unsigned loop) const {
  if (llvm::is_contained(nest.getOrdered(), loop) || !isSimple(nest))
    return INFINITY;
  Variations variations(nest, nest.getInductionVars()[loop]);
  if (nest.getBody()
          ->walk([&](Operation *op) {
            return WalkResult(success(canVectorize(op, variations)));
          })
          .wasInterrupted())
    return INFINITY;

  const int64_t lanes = getLanes();
  int64_t perVector = getArithmeticCost(nest) + 1, perLoop = 4;
  DenseSet<Value> loaded, accumulated;
  for (Access access : getAccesses(nest)) {
    if (!access.getStore())
      loaded.insert(access.getBase());
    if (variations.isInvariant(access.getOp()))
      continue;
    Variation variation = variations[access.getIndices()[0]];
    bool mayCollide = access.getStore() && variation.mayRepeat() &&
                      access.getStore().getKind() != AtomicRMWKind::assign;
    if (mayCollide || (access.getStore() &&
                       (!variation || variation.kind == Variation::Broadcast)))
      accumulated.insert(access.getBase());
    if (!variation)
      perLoop += 12;
    else if (variation.isContiguous())
      perVector += 1;
    else if (mayCollide || variation.kind == Variation::Arbitrary)
      perVector += 3 * lanes;
    else if (access.getStore() && variation.step > 0 &&
             variation.isNearlyContiguous() && target.hasAvx512())
      perVector += 2 * variation.step;
    else if (access.getStore())
      perVector += (variation.isNearlyContiguous() ? 1 : 3) * lanes;
    else
      perVector +=
          variation.isNearlyContiguous() ? std::abs(variation.step) : lanes;
  }
  if (llvm::any_of(accumulated, [&](Value v) { return loaded.contains(v); }))
    return INFINITY;
  int64_t extent = nest.getStaticExtents()[loop];
  if (ShapedType::isDynamic(extent))
    extent = loop == 0 && getSparseRow(nest) ? typicalRow : typicalExtent;
  return (double(perVector) * llvm::divideCeil(extent, lanes) + perLoop) /
         extent;
}

/// An indirect access costs far more than a direct one, since it takes a step
/// for each lane and seldom hits the L1 cache.
int64_t CostModel::estimateAccessCost(NestOp leaf) const {
  constexpr int64_t direct = 4, lookedUp = 48;
  SmallVector<Access> accesses = getAccesses(leaf);
  int64_t work = direct * std::ssize(accesses);
  if (!leaf.getNumLoops())
    return work;
  Variations variations(leaf, leaf.getInductionVars().back());
  for (Access access : accesses)
    if (!access.getIndices().empty() &&
        variations[access.getIndices().back()].kind == Variation::Arbitrary)
      work += lookedUp;
  return work;
}
