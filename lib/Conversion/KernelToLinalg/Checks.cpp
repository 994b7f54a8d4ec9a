//===- Checks.cpp - Moves checks out of nests -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A structured op may be fused, tiled or vectorized only if its body has no
// side effect.
//
//===----------------------------------------------------------------------===//

#include "Nests.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Structured.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The condition of `check` as a value of `body`. It is true where the branches
/// around the check skip it.
static Value liftCondition(CheckOp check, Block *body, Value isTrue) {
  Value condition = check.getCondition();
  for (Block *block = check->getBlock(); block != body;) {
    Operation *branch =
        appendResults(block->getParentOp(), condition.getType());
    for (Region &side : branch->getRegions()) {
      OpBuilder builder(branch);
      scf::IfOp::ensureTerminator(side, builder, branch->getLoc());
      cast<scf::YieldOp>(side.front().back())
          .getResultsMutable()
          .append(&side.front() == block ? condition : isTrue);
    }
    condition = branch->getResults().back();
    block = branch->getBlock();
  }
  return condition;
}

/// Lets each loop whose index is unused run at most once.
static void shortenUnusedLoops(ImplicitLocOpBuilder &b, NestOp nest) {
  for (unsigned loop : llvm::reverse(llvm::seq(nest.getNumLoops()))) {
    if (!nest.getInductionVars()[loop].use_empty())
      continue;
    Extents extents = nest.getExtents();
    extents[loop] = Index(b, extents[loop]).min(1);
    if (isOneInteger(extents[loop]))
      eraseLoop(nest, loop, Index(b, 0).getValue());
    else
      setExtents(nest, extents);
  }
}

static LogicalResult hoist(CheckOp check, NestOp nest) {
  for (Operation *op = check->getParentOp(); op != nest; op = op->getParentOp())
    if (!isa<scf::IfOp>(op))
      return failure();
  Block &body = *nest.getBody();
  Operation *top = body.findAncestorOpInBlock(*check);
  Producers needed(body, check == top ? check.getCondition() : ValueRange(), {},
                   check == top ? ArrayRef<Operation *>() : top);
  if (llvm::any_of(nest.getDestinations(),
                   [&](Value dest) { return needed.values.contains(dest); }))
    return failure();

  ImplicitLocOpBuilder b(check.getLoc(), nest);
  Value isTrue = arith::ConstantIntOp::create(b, 1, 1);
  // The message cannot show a value of one iteration.
  Value unknown = ub::PoisonOp::create(b, b.getIndexType());
  auto values = llvm::map_to_vector(check.getValues(), [&](Value value) {
    return isDefinedOutside(nest, value) ? value : unknown;
  });
  auto buildBody = [&](ValueRange indices, ValueRange dests) {
    IRMapping mapping;
    mapping.map(nest.getInductionVars(), indices);
    for (Operation &op : body)
      if (needed.ops.contains(&op) || &op == top)
        b.clone(op, mapping);
    Value condition =
        liftCondition(cast<CheckOp>(mapping.lookup(check.getOperation())),
                      b.getBlock(), isTrue);
    StoreOp::create(b, arith::AtomicRMWKind::andi, condition, dests[0],
                    ValueRange());
    b.getBlock()->walk([](CheckOp copy) { copy.erase(); });
  };
  NestOp all = buildNest(b, b.getLoc(), nest.getExtents(),
                         buildSplat(b, b.getLoc(), {}, isTrue), buildBody);
  CheckOp::create(b,
                  tensor::ExtractOp::create(b, all.getResult(0), ValueRange()),
                  check.getMessage(), values);
  check.erase();
  b.setInsertionPoint(all);
  shortenUnusedLoops(b, all);
  return success();
}

void kernel::hoistChecks(NestOp nest) {
  SmallVector<CheckOp> checks;
  nest.walk([&](CheckOp check) { checks.push_back(check); });
  // A check may protect the reads of a later one, so they keep their order.
  for (CheckOp check : checks)
    if (failed(hoist(check, nest)))
      return;
}
