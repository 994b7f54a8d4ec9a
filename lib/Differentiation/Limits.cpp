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
/// How far something is from the outermost function, or from what it reaches.
struct Depth {
  Depth operator+(Depth other) const {
    return {nesting + other.nesting, calls + other.calls, order + other.order};
  }

  int64_t nesting = 0, calls = 0, order = 0;
};

struct Reach {
  void include(Depth step, Reach inner) {
    Depth sum = step + inner.depth;
    depth = {std::max(depth.nesting, sum.nesting),
             std::max(depth.calls, sum.calls),
             std::max(depth.order, sum.order)};
    ops += inner.ops;
  }

  Depth depth;
  int64_t ops = 0;
};

class Surveyor {
public:
  /// What `op`, which stands at `here`, reaches.
  FailureOr<Reach> measure(Operation *op, Depth here);
  FailureOr<Reach> measureOnce(Operation *function, Depth here);

private:
  SymbolTableCollection symbols;
  /// A function that is still being measured counts as empty.
  DenseMap<Operation *, Reach> functions;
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

FailureOr<Reach> Surveyor::measureOnce(Operation *function, Depth here) {
  if (auto [known, isNew] = functions.try_emplace(function); !isNew)
    return known->second;
  FailureOr<Reach> reach = measure(function, here);
  if (succeeded(reach))
    functions[function] = *reach;
  return reach;
}

FailureOr<Reach> Surveyor::measure(Operation *op, Depth here) {
  if (failed(verifyDepth(op, here)) ||
      failed(verifyRankLimit(op->getLoc(), op->getOperandTypes())) ||
      failed(verifyRankLimit(op->getLoc(), op->getResultTypes())))
    return failure();
  Reach reach{{}, 1};
  Depth inward{/*nesting=*/!isa<func::FuncOp>(op)};
  for (Region &region : op->getRegions()) {
    for (Operation &inner : region.getOps()) {
      FailureOr<Reach> part = measure(&inner, here + inward);
      if (failed(part))
        return failure();
      reach.include(inward, *part);
    }
  }

  auto callee = isa<func::CallOp, RequestOpInterface>(op)
                    ? symbols.lookupNearestSymbolFrom<func::FuncOp>(
                          op, op->getAttrOfType<SymbolRefAttr>("callee"))
                    : nullptr;
  if (callee) {
    Depth step{0, /*calls=*/1, /*order=*/isa<RequestOpInterface>(op)};
    FailureOr<Reach> part = measureOnce(callee, here + step);
    if (failed(part))
      return failure();
    reach.include(step, {part->depth, callee.getNoInline() ? 0 : part->ops});
  }
  if (reach.ops > kMostOps)
    return emitError(op->getLoc())
           << "with its calls inlined, this has more ops than the limit of "
           << kMostOps << "; use a loop, or mark a callee 'no_inline'";
  if (failed(verifyDepth(op, here + reach.depth)))
    return failure();
  return reach;
}

LogicalResult autodiff::verifyLimits(ModuleOp module) {
  Surveyor surveyor;
  return success(llvm::all_of(module.getOps(), [&](Operation &op) {
    return succeeded(surveyor.measureOnce(&op, {}));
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
