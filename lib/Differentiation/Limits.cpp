//===- Limits.cpp - How large a program may be ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Limits.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr int64_t kMostRank = 32, kMostNesting = 64, kMostCalls = 512,
                         kMostOrder = 16, kMostOps = 500'000;

namespace {
/// Distances along a path through the program: the regions entered, the calls
/// followed, and the requests among those calls.
struct Depth {
  Depth operator+(Depth other) const {
    return {nesting + other.nesting, calls + other.calls, order + other.order};
  }

  int64_t nesting = 0, calls = 0, order = 0;
};

/// The greatest depths that an op reaches, and its size with calls inlined.
struct Footprint {
  void include(Depth step, Footprint inner) {
    Depth sum = step + inner.depth;
    depth = {std::max(depth.nesting, sum.nesting),
             std::max(depth.calls, sum.calls),
             std::max(depth.order, sum.order)};
    ops += inner.ops;
  }

  Depth depth;
  int64_t ops = 0;
};

class LimitChecker {
public:
  /// Measures `op` with everything that it contains or calls. `here` is the
  /// depth of `op` itself.
  FailureOr<Footprint> measure(Operation *op, Depth here);
  FailureOr<Footprint> measureOnce(Operation *function, Depth here);

private:
  SymbolTableCollection symbols;
  /// The functions measured so far. One that is still being measured counts as
  /// empty, which ends recursion.
  DenseMap<Operation *, Footprint> functions;
};
} // namespace

static LogicalResult verifyDepth(Operation *op, Depth depth) {
  if (depth.nesting > kMostNesting)
    return emitError(op->getLoc())
           << "regions nest deeper here than the limit of " << kMostNesting;
  if (depth.calls > kMostCalls)
    return emitError(op->getLoc())
           << "this is in a chain of calls through more functions than the "
              "limit of "
           << kMostCalls;
  if (depth.order > kMostOrder)
    return emitError(op->getLoc())
           << "this derivative's order is above the limit of " << kMostOrder;
  return success();
}

static LogicalResult verifyRankLimit(Location loc, TypeRange types) {
  for (Type type : types) {
    if (auto sequence = dyn_cast<SequenceType>(type))
      type = sequence.getStackedType();
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && tensor.getRank() > kMostRank)
      return emitError(loc) << "the rank " << tensor.getRank()
                            << " is above the limit of " << kMostRank;
  }
  return success();
}

FailureOr<Footprint> LimitChecker::measureOnce(Operation *function,
                                               Depth here) {
  if (auto [known, isNew] = functions.try_emplace(function); !isNew)
    return known->second;
  FailureOr<Footprint> footprint = measure(function, here);
  if (succeeded(footprint))
    functions[function] = *footprint;
  return footprint;
}

FailureOr<Footprint> LimitChecker::measure(Operation *op, Depth here) {
  if (failed(verifyDepth(op, here)) ||
      failed(verifyRankLimit(op->getLoc(), op->getOperandTypes())) ||
      failed(verifyRankLimit(op->getLoc(), op->getResultTypes())))
    return failure();
  Footprint footprint{{}, 1};
  Depth inward{/*nesting=*/!isa<func::FuncOp>(op)};
  for (Region &region : op->getRegions()) {
    for (Operation &inner : region.getOps()) {
      FailureOr<Footprint> part = measure(&inner, here + inward);
      if (failed(part))
        return failure();
      footprint.include(inward, *part);
    }
  }

  auto callee = isa<func::CallOp, RequestOpInterface>(op)
                    ? symbols.lookupNearestSymbolFrom<func::FuncOp>(
                          op, op->getAttrOfType<SymbolRefAttr>("callee"))
                    : nullptr;
  if (callee) {
    Depth step{0, /*calls=*/1, /*order=*/isa<RequestOpInterface>(op)};
    FailureOr<Footprint> part = measureOnce(callee, here + step);
    if (failed(part))
      return failure();
    footprint.include(step,
                      {part->depth, callee.getNoInline() ? 0 : part->ops});
  }
  if (footprint.ops > kMostOps)
    return emitError(op->getLoc())
           << "with its calls inlined, this has more ops than the limit of "
           << kMostOps << "; use a loop, or mark a callee 'no_inline'";
  if (failed(verifyDepth(op, here + footprint.depth)))
    return failure();
  return footprint;
}

LogicalResult autodiff::verifyLimits(ModuleOp module) {
  LimitChecker checker;
  return success(llvm::all_of(module.getOps(), [&](Operation &op) {
    return succeeded(checker.measureOnce(&op, {}));
  }));
}

LogicalResult autodiff::verifySize(Operation *function, Location loc) {
  int64_t ops = 0;
  function->walk([&](Operation *) { ++ops; });
  if (ops <= kMostOps)
    return success();
  return emitError(loc) << "this differentiates a derivative of " << ops
                        << " ops, above the limit of " << kMostOps;
}
