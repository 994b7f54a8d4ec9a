//===- Sweep.cpp - The code in which threads run a nest -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A thread steps through each axis of the nest's layout. In a leaf it runs a
// vector of points at each step. In a nest with inner nests, a team of threads
// runs each point, called a row: all of them execute the row's scalar code, and
// they share out the points of each inner nest in a sweep of its own.
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// A thread's steps through an inner nest are unrolled if there are this few.
static constexpr int64_t maxUnrolled = 2;

SmallVector<unsigned> kernel::getPartialIndices(NestOp nest, StoreOp store) {
  SmallVector<unsigned> positions;
  for (auto [position, index] : llvm::enumerate(store.getIndices()))
    if (!isDefinedOutside(nest, index) && !matchPattern(index, m_Constant()))
      positions.push_back(position);
  return positions;
}

Value kernel::buildIsReduced(ImplicitLocOpBuilder &builder,
                             const Layout &layout, const Axis &axis,
                             unsigned position) {
  if (axis.roles[position] != Role::Broadcast)
    return arith::ConstantIntOp::create(
        builder, axis.roles[position] == Role::Reduced, 1);
  BroadcastIndexOp broadcast =
      findBroadcast(StoreOp(layout.reductions[position]).getIndices(),
                    NestOp(layout.nest).getInductionVars()[axis.loops[0]]);
  return Index(builder, broadcast.getTo()).eq(1);
}

namespace {
/// A store whose terms the threads accumulate in registers.
struct Reduction {
  /// Where one index of the store comes from: `value`, if that is not null, and
  /// otherwise the loop `loop`, unless its axis is reduced.
  struct Subscript {
    OpFoldResult value;
    unsigned loop = 0;
  };

  arith::AtomicRMWKind kind;
  StorePlan plan;
  Value dest, partial;
  SmallVector<Subscript> subscripts;
  /// For each axis of the layout.
  SmallVector<Value> isReduced;
  /// One for each point of a vector, or one for all.
  Value accumulators;
  int64_t numAccumulators;
  /// Whether the threads of a team have terms of their own.
  bool spansTeam;
  /// The reduction ends within the steps of this many axes.
  unsigned depth;
};

/// Where a thread is along one axis.
struct Place {
  Value thread, block, step, exists;
};

class Sweep {
public:
  Sweep(const Schedule &schedule, NestOp nest, const Team &threads)
      : schedule(schedule), kernel(schedule.kernel), builder(kernel.builder),
        nest(nest), layout(schedule.layouts.at(nest)), threads(threads),
        team(kernel, schedule.teams.sizes.at(nest).actual),
        isLeaf(kernel::isLeaf(nest)), indices(nest.getNumLoops()) {}

  void build(Index block);

private:
  void prepareReduction(unsigned position);
  void prepareStores();
  void enter(unsigned axis, Index step);
  void buildSteps(unsigned axis);
  void buildUnrolled(Index first);
  void buildVector();
  void buildRow();
  void reset(const Reduction &reduction);
  void finish(const Reduction &reduction, int64_t combinedBits = 0);
  void write(const Reduction &reduction, Value total, int64_t point);

  const Schedule &schedule;
  Kernel &kernel;
  ImplicitLocOpBuilder &builder;
  NestOp nest;
  const Layout &layout;
  /// Those that run the nest, and those that run one point.
  const Team &threads, team;
  bool isLeaf;

  SmallVector<Reduction, 2> reductions;
  std::vector<Combiner> combiners;
  SmallVector<Place> places;
  /// The index along each loop. For the last, it is that of the vector's start.
  SmallVector<Value> indices;
  /// A placeholder in the body for the position of a point in its vector.
  Value pointInVector;
};
} // namespace

//===----------------------------------------------------------------------===//
// Stores
//===----------------------------------------------------------------------===//

void Sweep::prepareReduction(unsigned position) {
  StoreOp store = layout.reductions[position];
  Reduction &reduction = reductions.emplace_back();
  reduction.kind = store.getKind();
  reduction.plan = schedule.plans.lookup(store);
  reduction.dest = store.getDest();
  reduction.partial = schedule.partials.lookup(store);
  reduction.spansTeam = store->getParentOfType<NestOp>() != nest;
  for (Value index : store.getIndices()) {
    if (isDefinedOutside(nest, index) || matchPattern(index, m_Constant())) {
      reduction.subscripts.push_back({getAsOpFoldResult(index)});
      continue;
    }
    if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>())
      index = broadcast.getIndex();
    reduction.subscripts.push_back(
        {{}, cast<BlockArgument>(index).getArgNumber()});
  }
  reduction.depth = 0;
  for (auto [number, axis] : llvm::enumerate(layout.axes)) {
    reduction.isReduced.push_back(
        buildIsReduced(builder, layout, axis, position));
    if (axis.roles[position] != Role::Reduced)
      reduction.depth = number + 1;
  }

  bool isKept = layout.axes[layout.lastAxis].roles[position] == Role::Kept;
  reduction.numAccumulators = isKept ? layout.vector : 1;
  reduction.accumulators = kernel.allocatePrivate(store.getValue().getType(),
                                                  reduction.numAccumulators);
  reset(reduction);
  Access::get(store)->redirect(reduction.accumulators,
                               reduction.numAccumulators > 1
                                   ? pointInVector
                                   : Index(builder, 0).getValue());
}

void Sweep::prepareStores() {
  SmallVector<StoreOp> own;
  nest.walk([&](StoreOp store) {
    if (store->getParentOfType<NestOp>() == nest)
      own.push_back(store);
  });
  for (unsigned position : llvm::seq<unsigned>(layout.reductions.size()))
    prepareReduction(position);

  for (StoreOp store : own) {
    StorePlan plan = schedule.plans.lookup(store);
    // A combiner has one total, and so cannot serve the interleaved points of a
    // vector.
    if (isLeaf && layout.vector == 1 && !plan.reducer && plan.isExclusive &&
        matchPattern(plan.isExclusive, m_Zero())) {
      combiners.emplace_back(kernel, store);
      continue;
    }
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPoint(store);
    // The code of a row runs in all threads of its team, and one stores.
    Value isChosen =
        team.size.is(1) || schedule.buffers.isReplicated(store.getDest())
            ? Value()
            : team.getRank().eq(0);
    when(builder, isChosen, [&] {
      (plan.reducer ? StorePlan() : plan)
          .buildUpdate(builder, store.getKind(), store.getValue(),
                       store.getDest(), store.getIndices());
    });
    schedule.plans.erase(store);
    store.erase();
  }
}

/// Adds products to `accumulators` by fused multiply-adds. Other sums of
/// products stay as they are, since two copies of one expression must round
/// alike.
static void fuseProducts(Value accumulators) {
  for (Operation *user : llvm::to_vector(accumulators.getUsers())) {
    auto store = dyn_cast<StoreOp>(user);
    if (!store || store.getKind() != arith::AtomicRMWKind::addf)
      continue;
    auto product = store.getValue().getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse() ||
        !isa<Float32Type, Float64Type>(product.getType()))
      continue;
    ImplicitLocOpBuilder builder(store.getLoc(), store);
    Value sum =
        memref::LoadOp::create(builder, accumulators, store.getIndices());
    store.getValueMutable().set(
        math::FmaOp::create(builder, product.getLhs(), product.getRhs(), sum));
    store.setKind(arith::AtomicRMWKind::assign);
    product.erase();
  }
}

void Sweep::reset(const Reduction &reduction) {
  Type type = getElementTypeOrSelf(reduction.accumulators);
  // LLVM drops the addition of -0, but not that of 0.
  Value identity =
      reduction.kind == arith::AtomicRMWKind::addf && isa<FloatType>(type)
          ? arith::ConstantOp::create(builder, builder.getFloatAttr(type, -0.0))
          : buildIdentity(builder, builder.getLoc(), reduction.kind, type);
  for (int64_t point : llvm::seq(reduction.numAccumulators))
    kernel.set(reduction.accumulators, identity, point);
}

void Sweep::write(const Reduction &reduction, Value total, int64_t point) {
  SmallVector<Value> element, partialElement = {nullptr};
  Value exists;
  for (auto [axis, subscript] : llvm::enumerate(reduction.subscripts)) {
    if (subscript.value) {
      // If the store never runs, its element need not exist.
      element.push_back(Index(builder, subscript.value).getValue());
      Value extent =
          Index(builder, getExtent(builder, reduction.dest, axis)).getValue();
      exists = buildAnd(builder, exists,
                        builder.createOrFold<arith::CmpIOp>(
                            arith::CmpIPredicate::ult, element.back(), extent));
      continue;
    }
    unsigned loop = subscript.loop;
    const Axis *own = llvm::find_if(layout.axes, [&](const Axis &axis) {
      return llvm::is_contained(axis.loops, loop);
    });
    Index index = Index(builder, indices[loop]) +
                  (loop + 1 == indices.size() ? point : 0);
    element.push_back(
        Index(builder, 0)
            .where(reduction.isReduced[own - layout.axes.begin()], index)
            .getValue());
    partialElement.push_back(element.back());
  }

  Index part(builder, 0);
  if (reduction.partial)
    for (auto [axis, place, isReduced] :
         llvm::zip_equal(layout.axes, places, reduction.isReduced))
      part = (part * axis.numBlocks + place.block).where(isReduced, part);
  when(builder, buildAnd(builder, exists, part.eq(0)), [&] {
    reduction.plan.buildUpdate(builder, reduction.kind, total, reduction.dest,
                               element);
  });
  when(builder, part.ne(0), [&] {
    partialElement.front() = (part - 1).getValue();
    StoreOp::create(builder, arith::AtomicRMWKind::assign, total,
                    reduction.partial, partialElement);
  });
}

/// Combines the accumulators of the threads that share an element, and lets one
/// of them write it. Threads whose numbers differ in `combinedBits` hold the
/// totals of different elements, and so are not combined.
void Sweep::finish(const Reduction &reduction, int64_t combinedBits) {
  Index bits(builder, -combinedBits);
  Value exists;
  for (auto [axis, place, isReduced] :
       llvm::zip_equal(layout.axes, places, reduction.isReduced)) {
    bits = bits + ((Index(builder, axis.numThreads) - 1) * axis.stride)
                      .where(isReduced, 0);
    if (place.exists && !matchPattern(isReduced, m_One()))
      exists =
          buildAnd(builder, exists,
                   builder.createOrFold<arith::OrIOp>(place.exists, isReduced));
  }
  auto totals = llvm::map_to_vector(
      llvm::seq(reduction.numAccumulators),
      [&](int64_t point) { return kernel.get(reduction.accumulators, point); });
  Index allBits = bits + (team.size - 1);
  bool isReplicated = schedule.buffers.isReplicated(reduction.dest);
  if (!isReplicated)
    exists = buildAnd(builder, exists,
                      maskBits(builder, kernel.getThread(), allBits).eq(0));
  threads.reduce(reduction.kind, totals,
                 reduction.spansTeam || isReplicated ? allBits : bits, exists);
  when(builder, exists, [&] {
    for (auto [point, total] : llvm::enumerate(totals))
      write(reduction, total, int64_t(point));
  });
  if (reduction.depth)
    reset(reduction);
}

//===----------------------------------------------------------------------===//
// Bodies
//===----------------------------------------------------------------------===//

/// Builds the body of a leaf for each point of a vector, op by op. Accesses to
/// adjacent elements so end up next to each other.
void Sweep::buildVector() {
  SmallVector<IRMapping> points(layout.vector);
  Value slot = schedule.buffers.getSlot(nest);
  for (auto [point, mapping] : llvm::enumerate(points)) {
    Block::BlockArgListType loops = nest.getInductionVars();
    mapping.map(loops, indices);
    if (point)
      mapping.map(loops.back(),
                  (Index(builder, indices.back()) + point).getValue());
    mapping.map(pointInVector, Index(builder, int64_t(point)).getValue());
    if (slot)
      mapping.map(
          slot,
          (Index(builder, places[0].step) * layout.vector + point).getValue());
  }
  for (Operation &op : *nest.getBody()) {
    Operation *first = builder.clone(op, points.front());
    for (IRMapping &mapping : llvm::drop_begin(points)) {
      bool isSame =
          !op.getNumRegions() && !isa<StoreOp>(op) &&
          llvm::all_of_zip(op.getOperands(), first->getOperands(),
                           [&](Value own, Value other) {
                             return mapping.lookupOrDefault(own) == other;
                           });
      if (isSame)
        mapping.map(op.getResults(), first->getResults());
      else
        builder.clone(op, mapping);
    }
  }
}

/// Moves the body here, where a team runs it and shares out its inner nests.
void Sweep::buildRow() {
  SmallVector<NestOp> inner;
  nest.getBody()->walk<WalkOrder::PreOrder>([&](NestOp op) {
    inner.push_back(op);
    return WalkResult::skip();
  });
  for (auto [inductionVar, index] :
       llvm::zip_equal(nest.getInductionVars(), indices))
    inductionVar.replaceAllUsesWith(index);
  builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                             nest.getBody()->getOperations());
  OpBuilder::InsertionGuard guard(builder);
  for (NestOp op : inner) {
    builder.setInsertionPoint(op);
    buildSweep(schedule, op, team, {builder, 0});
    op.erase();
  }
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

void Sweep::enter(unsigned number, Index step) {
  const Axis &axis = layout.axes[number];
  Place &place = places[number];
  Index block(builder, place.block);
  Index position =
      axis.hasRuns
          ? (block * axis.numThreads + place.thread) * axis.numSteps + step
          : (step * axis.numBlocks + block) * axis.numThreads + place.thread;
  Index covered =
      Index(builder, axis.numBlocks) * axis.numThreads * axis.numSteps;
  place.step = step.getValue();
  place.exists = covered.getFoldResult() == axis.extent
                     ? Value()
                     : position.lt(axis.extent);

  Extents extents = nest.getExtents(), box;
  for (unsigned loop : axis.loops)
    box.push_back(extents[loop]);
  bool hasVectors = number == layout.lastAxis && layout.vector > 1;
  if (hasVectors)
    box.back() = Index(builder, box.back()) / layout.vector;
  for (auto [loop, index] :
       llvm::zip_equal(axis.loops, unravel(builder, position, box)))
    indices[loop] = index;
  if (hasVectors)
    indices.back() =
        (Index(builder, indices.back()) * layout.vector).getValue();
}

/// Builds consecutive steps along the innermost axis. If lanes combine a total
/// after each, they do so for all at once, and each ends up with one step's.
void Sweep::buildUnrolled(Index first) {
  unsigned number = layout.axes.size() - 1;
  int64_t count = layout.axes[number].unrolled;
  const Axis &lanes = layout.axes[layout.lastAxis];
  bool hasLanes = getConstantIntValue(lanes.numThreads).value_or(0) >= count;
  SmallVector<SmallVector<Value>> pending(reductions.size());
  for (int64_t step : llvm::seq(count)) {
    enter(number, first + step);
    buildSteps(number + 1);
    for (auto [reduction, role, totals] :
         llvm::zip_equal(reductions, lanes.roles, pending)) {
      if (reduction.depth != number + 1)
        continue;
      if (hasLanes && role == Role::Reduced) {
        totals.push_back(kernel.get(reduction.accumulators));
        reset(reduction);
      } else {
        finish(reduction);
      }
    }
  }
  enter(number, first + maskBits(builder, kernel.getThread(), count - 1));
  for (auto [reduction, totals] : llvm::zip_equal(reductions, pending)) {
    if (totals.empty())
      continue;
    kernel.set(reduction.accumulators,
               threads.reduceScatter(reduction.kind, totals));
    finish(reduction, /*combinedBits=*/count - 1);
  }
}

void Sweep::buildSteps(unsigned number) {
  if (number == layout.axes.size()) {
    Value exists;
    for (const Place &place : places)
      exists = buildAnd(builder, exists, place.exists);
    return when(builder, exists, [&] { isLeaf ? buildVector() : buildRow(); });
  }
  Index numSteps(builder, layout.axes[number].numSteps);
  auto buildStep = [&](Index step) {
    enter(number, step);
    buildSteps(number + 1);
    // Along an axis that is reduced at run time, only the last step ends.
    for (const Reduction &reduction : reductions)
      if (reduction.depth == number + 1)
        when(builder,
             buildNot(builder, buildAnd(builder, reduction.isReduced[number],
                                        (step + 1).lt(numSteps))),
             [&] { finish(reduction); });
  };
  int64_t known = numSteps.getConstant().value_or(INT64_MAX);
  if (known == 1 || schedule.buffers.getSlot(nest) ||
      (isLeaf && layout.axes.size() == 1 && known <= maxUnrolled))
    for (int64_t step : llvm::seq(known))
      buildStep({builder, step});
  else if (int64_t count = layout.axes[number].unrolled; count > 1)
    kernel.loop(0, numSteps, count, [&](Index first) { buildUnrolled(first); });
  else
    kernel.loop(0, numSteps, 1, buildStep);
  places[number].exists = nullptr;
}

void Sweep::build(Index block) {
  bool mayFail = nest.walk([](CheckOp) { return WalkResult::interrupt(); })
                     .wasInterrupted();
  pointInVector =
      nest.getBody()->addArgument(builder.getIndexType(), nest.getLoc());
  if (!isLeaf)
    schedule.buffers.synchronize(*nest.getBody(), team);
  prepareStores();

  SmallVector<Value> blocks = unravel(
      builder, block, llvm::map_to_vector(layout.axes, [](const Axis &axis) {
        return axis.numBlocks;
      }));
  for (auto [axis, own] : llvm::zip_equal(layout.axes, blocks)) {
    Index zero(builder, 0), count(builder, axis.numThreads);
    Index thread =
        count.is(1)
            ? zero
            : maskBits(builder, kernel.getThread() / axis.stride, count - 1);
    places.push_back({thread.getValue(),
                      isOneInteger(axis.numBlocks) ? zero.getValue() : own,
                      /*step=*/nullptr, /*exists=*/nullptr});
  }
  buildSteps(0);
  for (const Reduction &reduction : reductions)
    if (!reduction.depth)
      finish(reduction);
  for (const Reduction &reduction : reductions)
    fuseProducts(reduction.accumulators);
  for (Combiner &combiner : combiners) {
    if (layout.axes[layout.lastAxis].isScattered &&
        threads.size.getConstant().value_or(0) >= warpSize)
      combiner.mergeLanes();
    combiner.commit();
  }
  if (mayFail && !layout.isRoot)
    threads.leaveIfIncomplete();
}

void kernel::buildSweep(const Schedule &schedule, NestOp nest,
                        const Team &threads, Index block) {
  Sweep(schedule, nest, threads).build(block);
}
