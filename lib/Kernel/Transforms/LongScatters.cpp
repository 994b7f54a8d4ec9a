//===- LongScatters.cpp - Versioning of long scatters ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "LongScatters.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// One iteration in this many is sampled.
static constexpr int64_t samplingStride = 256;

/// The loops along which `store` may write the same element again. The list is
/// empty unless an index is data-dependent along one of them.
static SmallVector<unsigned> getRevisitingLoops(NestOp nest, StoreOp store) {
  SmallVector<unsigned> loops;
  bool looksUp = false;
  for (auto [loop, inductionVar] : llvm::enumerate(nest.getInductionVars())) {
    Variations variations(nest, inductionVar);
    auto has = [&](Variation::Kind kind) {
      return llvm::any_of(store.getIndices(), [&](Value index) {
        return variations[index].kind == kind;
      });
    };
    looksUp |= has(Variation::Arbitrary);
    if (has(Variation::Arbitrary) || !has(Variation::Constant))
      loops.push_back(loop);
  }
  return looksUp ? loops : SmallVector<unsigned>();
}

/// A pseudo-random number below `bound`, by Knuth's multiplicative hash of `x`.
static Index hash(ImplicitLocOpBuilder &builder, Index x, Index bound) {
  Value high = arith::ShRUIOp::create(
      builder, (x * static_cast<int64_t>(0x9E3779B97F4A7C15)).getValue(),
      Index(builder, 32).getValue());
  return Index(builder, high) % bound;
}

/// Estimates the most terms that one element gets, from a sample of the
/// iterations of `loops`. Elements are hashed to counters, and a collision can
/// only raise the estimate.
static Index estimateLongestRun(ImplicitLocOpBuilder &builder, NestOp nest,
                                StoreOp store, ArrayRef<unsigned> loops,
                                Index numPoints) {
  Location loc = builder.getLoc();
  Extents extents = nest.getExtents();
  Index numSamples = numPoints / samplingStride, zero(builder, 0);
  auto count = [&](ValueRange sample, ValueRange counters) {
    Index number(builder, sample[0]);
    Index rest = number * samplingStride +
                 hash(builder, number, {builder, samplingStride});
    IRMapping mapping;
    for (Value inductionVar : nest.getInductionVars())
      mapping.map(inductionVar, zero.getValue());
    for (unsigned loop : llvm::reverse(loops)) {
      mapping.map(nest.getInductionVars()[loop],
                  (rest % extents[loop]).getValue());
      rest = rest / extents[loop];
    }
    for (Operation &op : *nest.getBody())
      if (&op != store)
        builder.clone(op, mapping);
    Index element =
        linearize(builder,
                  llvm::map_to_vector(store.getIndices(),
                                      [&](Value index) {
                                        return mapping.lookupOrDefault(index);
                                      }),
                  getExtents(builder, nest.getInits()[0]));
    StoreOp::create(builder, AtomicRMWKind::addi, Index(builder, 1).getValue(),
                    counters[0], hash(builder, element, numSamples).getValue());
  };
  OpFoldResult size = numSamples;
  Value counts =
      buildNest(builder, loc, size,
                buildSplat(builder, loc, size, zero.getValue()), count)
          .getResult(0);
  Value most =
      buildNest(
          builder, loc, size, buildSplat(builder, loc, {}, zero.getValue()),
          [&](ValueRange counter, ValueRange dests) {
            StoreOp::create(builder, AtomicRMWKind::maxs,
                            tensor::ExtractOp::create(builder, counts, counter),
                            dests[0], ValueRange());
          })
          .getResult(0);
  return Index(builder, tensor::ExtractOp::create(builder, most, ValueRange())
                            .getResult()) *
         samplingStride;
}

NestOp kernel::versionLongScatter(NestOp nest, StoreOp store,
                                  int64_t longestRun) {
  assert(longestRun >= samplingStride &&
         "a long scatter must yield at least one sample");
  if (nest.getNumResults() != 1 || !store.getDest().hasOneUse() ||
      store->getParentOp() != nest || nest->getParentOfType<NestOp>())
    return nullptr;
  SmallVector<unsigned> loops = getRevisitingLoops(nest, store);
  auto staticExtents = llvm::map_to_vector(
      loops, [&](unsigned loop) { return nest.getStaticExtents()[loop]; });
  if (getStaticVolume(staticExtents).value_or(INT64_MAX) <= longestRun)
    return nullptr;

  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  Extents extents = nest.getExtents();
  Index numPoints = product(
      builder,
      llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; }));
  numPoints = numPoints.where(product(builder, extents).gt(0), 0);
  auto isLong = scf::IfOp::create(
      builder, numPoints.gt(longestRun),
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(
            builder, estimateLongestRun(builder, nest, store, loops, numPoints)
                         .gt(longestRun));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(
            builder, Value(arith::ConstantIntOp::create(builder, 0, 1)));
      });

  auto branch = scf::IfOp::create(builder, nest.getResultTypes(),
                                  isLong.getResult(0), /*withElseRegion=*/true);
  NestOp copies[2];
  for (auto [region, copy] : llvm::zip_equal(branch->getRegions(), copies)) {
    builder.setInsertionPointToStart(&region.front());
    // Each side fills its own init, if that is fresh.
    IRMapping mapping;
    if (Value init = nest.getInits()[0]; isFresh(init))
      builder.clone(*init.getDefiningOp(), mapping);
    copy = cast<NestOp>(builder.clone(*nest, mapping));
    scf::YieldOp::create(builder, copy.getResults());
  }
  // Fusion needs to see that the result has the extents of the init.
  builder.setInsertionPointAfter(branch);
  Value result = buildReshape(builder, builder.getLoc(), branch.getResult(0),
                              getExtents(builder, nest.getInits()[0]));
  nest.getResult(0).replaceAllUsesWith(builder.createOrFold<tensor::CastOp>(
      nest.getResult(0).getType(), result));
  nest.erase();
  return copies[0];
}
