//===- ShortAxes.cpp - Transposing short trailing axes --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A last axis of extent two or three is too short to vectorize, and makes
// accesses along the previous axis strided. If a nest reads such a tensor many
// times, as a loop over all pairs of particles does, a transposed copy is cheap
// and solves both problems.
//
//===----------------------------------------------------------------------===//

#include "Layouts.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_TRANSPOSESHORTAXESPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Whether `access` covers its whole tensor. If it covers only a part, copying
/// the tensor could cost far more than the nest.
static bool reachesAll(NestOp nest, Access access) {
  Value tensor = access.getBase();
  if (access.getStore()) {
    auto dest = dyn_cast<BlockArgument>(tensor);
    if (!dest || dest.getOwner() != nest.getBody() || !dest.hasOneUse())
      return false;
    tensor = nest.getInits()[dest.getArgNumber() - nest.getNumLoops()];
  }
  if (!isa<TensorType>(tensor.getType()))
    return false;
  OpBuilder builder(nest);
  Extents loops = nest.getExtents(), shape = getExtents(builder, tensor);
  return llvm::equal(
      access.getIndices(), shape, [&](Value index, OpFoldResult extent) {
        size_t loop = llvm::find(nest.getInductionVars(), index) -
                      nest.getInductionVars().begin();
        return isOneInteger(extent) ||
               (loop < loops.size() && loops[loop] == extent);
      });
}

/// Whether `nest` slides a window over a small tensor, as a depthwise
/// convolution does. `longLoop` is then the only loop that can fill vectors.
static bool slidesWindow(NestOp nest, unsigned longLoop) {
  constexpr int64_t kMaxChannels = 2048;
  auto isSumOfLoops = [&](Value index) {
    auto sum = index.getDefiningOp<arith::AddIOp>();
    return sum && !isDefinedOutside(nest, sum.getLhs()) &&
           !isDefinedOutside(nest, sum.getRhs());
  };
  return getStaticVolume(nest.getStaticExtents()) &&
         nest.getStaticExtents()[longLoop] <= kMaxChannels &&
         llvm::any_of(getAccesses(nest), [&](Access access) {
           return llvm::any_of(access.getIndices(), isSumOfLoops);
         });
}

/// Whether `nest` has many more points than the tensor of `access` has
/// elements.
static bool isReused(NestOp nest, Access access) {
  auto dest = dyn_cast<BlockArgument>(access.getBase());
  bool isTensor =
      access.getStore()
          ? dest && dest.getOwner() == nest.getBody() && dest.hasOneUse()
          : isa<TensorType>(access.getType());
  return isTensor && access.getType().hasStaticShape() &&
         estimateVolume(nest.getStaticExtents()) >=
             2 * estimateVolume(access.getType().getShape());
}

/// Makes `loop` the last loop of `nest`.
static void makeInnermost(NestOp nest, unsigned loop) {
  setExtents(nest, moveToEnd<OpFoldResult>(nest.getExtents(), loop));
  Block *body = nest.getBody();
  BlockArgument old = body->getArgument(loop);
  old.replaceAllUsesWith(
      body->insertArgument(nest.getNumLoops(), old.getType(), old.getLoc()));
  body->eraseArgument(loop);
}

/// If `nest` reduces one large tensor along its rows, as `x^T v` does, and
/// those are not long, makes it walk the tensor in the order of memory.
static void followLargestTensor(NestOp nest) {
  auto spansAll = [&](Access access) {
    return llvm::all_of(nest.getInductionVars(), [&](Value index) {
      return llvm::is_contained(access.getIndices(), index);
    });
  };
  auto large = llvm::filter_to_vector(getAccesses(nest), spansAll);
  if (nest.getNumLoops() != 2 || large.size() != 1 || large[0].getStore() ||
      !nest.getOrdered().empty() || !isSimple(nest))
    return;
  int64_t length = nest.getStaticExtents()[0];
  if (large[0].getIndices().back() == nest.getInductionVars()[0] &&
      ShapedType::isStatic(length) && length <= CostModel::typicalExtent &&
      estimateVolume(nest.getStaticExtents()[1]) > double(length))
    makeInnermost(nest, 0);
}

/// The accesses that are strided along `loop`, each with the axis to move, or
/// failure if one of them is not worth a copy.
static FailureOr<SmallVector<std::pair<Access, size_t>>>
findStrided(NestOp nest, unsigned loop, bool isWindow) {
  Value inductionVar = nest.getInductionVars()[loop];
  Variations variations(nest, inductionVar);
  auto varies = [&](Value index) { return bool(variations[index]); };
  SmallVector<std::pair<Access, size_t>> strided;
  for (Access access : getAccesses(nest)) {
    OperandRange indices = access.getIndices();
    size_t axis = llvm::find_if(indices, varies) - indices.begin();
    if (axis == indices.size())
      continue;
    ArrayRef<int64_t> after = access.getType().getShape().drop_front(axis + 1);
    if (!variations[indices[axis]].isContiguous() ||
        llvm::count_if(indices, varies) != 1 ||
        !(isWindow || llvm::all_of(after, CostModel::isShort)))
      return failure();
    if (getStaticVolume(after) == 1)
      continue;

    auto repeats = [&](BlockArgument other) {
      Variations along(nest, other);
      return !CostModel::isShort(
                 nest.getStaticExtents()[other.getArgNumber()]) &&
             llvm::none_of(indices, [&](Value i) { return bool(along[i]); });
    };
    if (isWindow ? !isReused(nest, access)
                 : !reachesAll(nest, access) ||
                       llvm::none_of(nest.getInductionVars(), repeats))
      return failure();
    strided.emplace_back(access, axis);
  }
  return strided;
}

namespace {
class Transposer {
public:
  void run(NestOp nest);

private:
  void transposeRead(NestOp nest, Access read, size_t axis);
  static void transposeResult(NestOp nest, Access store, size_t axis);

  DenseMap<std::tuple<Block *, Value, size_t>, Value> copies;
};
} // namespace

void Transposer::transposeRead(NestOp nest, Access read, size_t axis) {
  Value &copy = copies[{nest->getBlock(), read.getBase(), axis}];
  OpBuilder builder(nest);
  if (!copy)
    copy = buildTransposed(builder, nest.getLoc(), read.getBase(), axis,
                           /*isBack=*/false);
  read.redirect(copy,
                moveToEnd<Value>(SmallVector<Value>(read.getIndices()), axis));
}

void Transposer::transposeResult(NestOp nest, Access store, size_t axis) {
  auto dest = cast<BlockArgument>(store.getBase());
  unsigned position = dest.getArgNumber() - nest.getNumLoops();
  OpOperand &init = nest.getInitsMutable()[position];
  OpBuilder builder(nest);
  Location loc = nest.getLoc();
  if (auto splat = init.get().getDefiningOp<tensor::SplatOp>())
    init.set(buildSplat(
        builder, loc, moveToEnd<OpFoldResult>(getExtents(builder, splat), axis),
        splat.getInput()));
  else
    init.set(buildTransposed(builder, loc, init.get(), axis, /*isBack=*/false));

  auto type = cast<RankedTensorType>(init.get().getType());
  dest.setType(MemRefType::get(type.getShape(), type.getElementType()));
  store.redirect(
      dest, moveToEnd<Value>(SmallVector<Value>(store.getIndices()), axis));
  Value result = nest.getResult(position);
  auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  Type original = result.getType();
  result.setType(type);
  builder.setInsertionPointAfter(nest);
  Value back = builder.createOrFold<tensor::CastOp>(
      loc, original,
      buildTransposed(builder, loc, result, axis, /*isBack=*/true));
  for (OpOperand *use : uses)
    use->set(back);
}

void Transposer::run(NestOp nest) {
  ArrayRef<int64_t> extents = nest.getStaticExtents();
  size_t numLeading =
      llvm::find_if_not(llvm::reverse(extents), CostModel::isShort).base() -
      extents.begin();
  if (numLeading < 2 || numLeading == extents.size() ||
      CostModel::isShort(extents[numLeading - 1]) ||
      !nest.getOrdered().empty() || !isSimple(nest))
    return;
  bool isWindow =
      !CostModel(nest).target.warpSize && slidesWindow(nest, numLeading - 1);
  auto strided = findStrided(nest, numLeading - 1, isWindow);
  if (failed(strided))
    return;
  if (isWindow)
    makeInnermost(nest, numLeading - 1);
  for (auto [access, axis] : *strided) {
    if (access.getStore())
      transposeResult(nest, access, axis);
    else
      transposeRead(nest, access, axis);
  }
}

namespace {
struct TransposeShortAxesPass
    : autodiff::impl::TransposeShortAxesPassBase<TransposeShortAxesPass> {
  void runOnOperation() override {
    Transposer transposer;
    bool isForHost = !Target::get(getOperation()).warpSize;
    for (NestOp nest : getOutermostNests(getOperation())) {
      if (isForHost)
        followLargestTensor(nest);
      transposer.run(nest);
    }
  }
};
} // namespace
