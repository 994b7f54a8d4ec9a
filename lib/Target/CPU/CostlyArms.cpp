//===- CostlyArms.cpp - Branches for costly selections --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CostlyArms.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// An arm must cost about as much as a mispredicted branch.
static constexpr int64_t minArmCost = 32;

/// The costly second arms of branches whose first arm is cheap.
using FallBacks = DenseSet<Block *>;

/// If `op` is cheap enough for each fall-back to repeat, returns the one that
/// holds `user`, or null.
static Block *findFallBack(const FallBacks &fallBacks, Operation *op,
                           Operation *user) {
  if (getOwnCost(op) > 1)
    return nullptr;
  for (; user && user->getBlock() != op->getBlock(); user = user->getParentOp())
    if (fallBacks.contains(user->getBlock()))
      return user->getBlock();
  return nullptr;
}

static bool isArithmetic(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() && isPure(op);
}

/// The arithmetic that is needed only for `arm` and for `fallBacks`, with users
/// first.
static SetVector<Operation *> findOwnOps(OpOperand &arm,
                                         const FallBacks &fallBacks = {}) {
  SetVector<Operation *> own;
  auto isOwn = [&](OpOperand &use) {
    return &use == &arm || own.contains(use.getOwner()) ||
           findFallBack(fallBacks, use.get().getDefiningOp(), use.getOwner());
  };
  // An op joins once its last user has.
  SmallVector<Value> candidates = {arm.get()};
  while (!candidates.empty()) {
    Operation *op = candidates.pop_back_val().getDefiningOp();
    if (op && op->getBlock() == arm.getOwner()->getBlock() &&
        isArithmetic(op) && llvm::all_of(op->getUses(), isOwn) &&
        own.insert(op))
      llvm::append_range(candidates, op->getOperands());
  }
  return own;
}

static int64_t getCost(const SetVector<Operation *> &ops) {
  return llvm::sum_of(llvm::map_range(ops, getOwnCost), int64_t(0));
}

static void branchIfCostly(arith::SelectOp select, FallBacks &fallBacks) {
  OpOperand *arms[] = {&select.getTrueValueMutable(),
                       &select.getFalseValueMutable()};
  SetVector<Operation *> own[] = {findOwnOps(*arms[0]), findOwnOps(*arms[1])};
  // What the second arm shares with other fall-backs is left for `sink`.
  bool areCostly[] = {getCost(own[0]) >= minArmCost,
                      getCost(findOwnOps(*arms[1], fallBacks)) >= minArmCost};
  if (!isa<FloatType>(select.getType()) || (!areCostly[0] && !areCostly[1]))
    return;
  OpBuilder builder(select);
  auto branch = scf::IfOp::create(builder, select.getLoc(), select.getType(),
                                  select.getCondition(),
                                  /*withElseRegion=*/true);
  for (auto [arm, ops, isCostly, region] :
       llvm::zip_equal(arms, own, areCostly, branch->getRegions())) {
    Block &block = region.front();
    if (isCostly) {
      SmallVector<Operation *> ordered = ops.takeVector();
      llvm::sort(ordered, [](Operation *a, Operation *b) {
        return a->isBeforeInBlock(b);
      });
      for (Operation *op : ordered)
        op->moveBefore(&block, block.end());
    }
    builder.setInsertionPointToEnd(&block);
    scf::YieldOp::create(builder, select.getLoc(), arm->get());
  }
  select.replaceAllUsesWith(branch.getResult(0));
  select.erase();
  if (!areCostly[0])
    fallBacks.insert(branch.elseBlock());
}

/// Repeats `op` in each fall-back that uses it, if nothing else does.
static void sink(Operation *op, const FallBacks &fallBacks) {
  SetVector<Block *> users;
  for (Operation *user : op->getUsers())
    users.insert(findFallBack(fallBacks, op, user));
  if (!isArithmetic(op) || users.contains(nullptr))
    return;
  for (Block *arm : users)
    op->replaceUsesWithIf(OpBuilder::atBlockBegin(arm).clone(*op),
                          [&](OpOperand &use) {
                            return arm->findAncestorOpInBlock(*use.getOwner());
                          });
  op->erase();
}

void kernel::branchAroundCostlyArms(Block &block) {
  // A later selection may take an earlier one into its arm.
  auto selects = llvm::to_vector(block.getOps<arith::SelectOp>());
  FallBacks fallBacks;
  for (arith::SelectOp select : llvm::reverse(selects))
    branchIfCostly(select, fallBacks);
  if (!fallBacks.empty())
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      sink(&op, fallBacks);
}

int64_t kernel::getFallBackCost(Operation *root) {
  SetVector<Operation *> all;
  root->walk([&](arith::SelectOp select) {
    SetVector<Operation *> own = findOwnOps(select.getFalseValueMutable());
    if (isa<FloatType>(select.getType()) && getCost(own) >= minArmCost &&
        !findOwnOps(select.getTrueValueMutable()).empty())
      all.insert_range(own);
  });
  return getCost(all);
}
