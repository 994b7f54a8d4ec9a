//===- ShareKernels.cpp - One function for equal kernels ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Upstream's duplicate function elimination cannot be used. It does not update
// launches, and it ignores locations, so one op's error would report the
// location of another.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include <unordered_map>

namespace mlir::autodiff {
#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Whether `op` may fail a call, with an error at its location.
static bool mayFail(Operation *op) {
  return !op->getNumRegions() && !op->hasTrait<OpTrait::IsTerminator>() &&
         !isPure(op) && !Access::get(op) &&
         !isa<memref::DimOp, memref::PrefetchOp>(op);
}

static SmallVector<Location> getErrorLocations(func::FuncOp function) {
  SmallVector<Location> locations;
  function.walk([&](Operation *op) {
    if (mayFail(op))
      locations.push_back(op->getLoc());
  });
  return locations;
}

/// A hash of the ops and error locations that `areInterchangeable` compares.
static size_t hashBody(func::FuncOp function) {
  DenseMap<Value, size_t> numbers;
  auto number = [&](Value value) {
    return llvm::hash_value(
        numbers.try_emplace(value, numbers.size()).first->second);
  };
  llvm::hash_code hash = llvm::hash_combine_range(getErrorLocations(function));
  function.getBody().walk([&](Operation *op) {
    hash = llvm::hash_combine(
        hash, OperationEquivalence::computeHash(
                  op, number, number, OperationEquivalence::IgnoreLocations));
  });
  return hash;
}

static bool areInterchangeable(func::FuncOp a, func::FuncOp b) {
  return a.getFunctionType() == b.getFunctionType() &&
         getErrorLocations(a) == getErrorLocations(b) &&
         OperationEquivalence::isRegionEquivalentTo(
             &a.getBody(), &b.getBody(), OperationEquivalence::IgnoreLocations);
}

namespace {
struct ShareKernelsPass
    : autodiff::impl::ShareKernelsPassBase<ShareKernelsPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    DenseMap<Attribute, SmallVector<Operation *, 1>> users;
    module.walk([&](Operation *op) {
      if (auto launch = dyn_cast<LaunchOp>(op))
        users[launch.getTaskAttr().getAttr()].push_back(op);
      else if (auto product = dyn_cast<ContractOp>(op);
               product && product.getEpilogue())
        users[product.getEpilogueAttr().getAttr()].push_back(op);
      else if (auto call = dyn_cast<func::CallOp>(op))
        users[call.getCalleeAttr().getAttr()].push_back(op);
    });

    std::unordered_map<size_t, func::FuncOp> kept;
    for (auto function :
         llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
      if (!function->hasAttr(outlinedAttrName))
        continue;
      auto [first, isNew] = kept.try_emplace(hashBody(function), function);
      if (isNew || !areInterchangeable(first->second, function))
        continue;
      for (Operation *user : users.lookup(function.getNameAttr())) {
        if (auto launch = dyn_cast<LaunchOp>(user))
          launch.setTask(first->second.getName());
        else if (auto product = dyn_cast<ContractOp>(user))
          product.setEpilogue(first->second.getName());
        else
          cast<func::CallOp>(user).setCallee(first->second.getName());
      }
      function.erase();
    }
  }
};
} // namespace
