//===- SplitAggregates.cpp - Aggregates in signatures and control flow ----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SplitAggregates.h"

#include "Sparse.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Dialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Transforms/DialectConversion.h"

using namespace mlir;
using namespace mlir::autodiff;

static bool hasType(Operation *op, function_ref<bool(Type)> matches) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    llvm::append_range(types, function.getArgumentTypes());
    llvm::append_range(types, function.getResultTypes());
  }
  return llvm::any_of(types, matches);
}

LogicalResult lowering::splitAggregates(Operation *root, bool keepsSignatures) {
  auto staysWhole = [&](Operation *op) {
    if (keepsSignatures && isa<func::FuncOp, func::CallOp, func::ReturnOp>(op))
      return !hasType(op, llvm::IsaPred<SequenceType>);
    return !hasType(op, isAggregate) || isa<UnrealizedConversionCastOp>(op) ||
           isa_and_present<AutodiffDialect>(op->getDialect());
  };
  bool hasWork = false;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    if (staysWhole(op))
      return WalkResult::advance();
    hasWork = true;
    if (isa<func::FuncOp, func::CallOp, func::ReturnOp, scf::ForOp,
            scf::WhileOp, scf::IfOp, scf::IndexSwitchOp, scf::YieldOp,
            scf::ConditionOp>(op))
      return WalkResult::advance();
    return op->emitOpError(
        "cannot be compiled on a sparse tensor or a sequence");
  });
  if (result.wasInterrupted() || !hasWork)
    return failure(result.wasInterrupted());

  TypeConverter converter;
  converter.addConversion([](Type type, SmallVectorImpl<Type> &parts) {
    if (isa<SequenceType>(type))
      parts.append(getSequenceStorageTypes(type));
    else if (isAggregate(type))
      parts.append(Sparse::getStorageTypes(type));
    else
      parts.push_back(type);
    return success();
  });
  converter.addSourceMaterialization([](OpBuilder &builder, Type type,
                                        ValueRange parts,
                                        Location loc) -> Value {
    return UnrealizedConversionCastOp::create(builder, loc, type, parts)
        .getResult(0);
  });
  converter.addTargetMaterialization(
      [](OpBuilder &builder, TypeRange types, ValueRange whole, Location loc) {
        return SmallVector<Value>(
            UnrealizedConversionCastOp::create(builder, loc, types, whole)
                .getResults());
      });

  TypeConverter ofSignatures(converter);
  if (keepsSignatures)
    ofSignatures.addConversion([](RankedTensorType type) { return type; });
  RewritePatternSet patterns(root->getContext());
  scf::populateSCFStructuralTypeConversions(converter, patterns);
  populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                 ofSignatures);
  populateCallOpTypeConversionPattern(patterns, ofSignatures);
  populateReturnOpTypeConversionPattern(patterns, ofSignatures);
  ConversionTarget target(*root->getContext());
  target.markUnknownOpDynamicallyLegal(staysWhole);
  return applyPartialConversion(root, target, std::move(patterns));
}

void lowering::eraseAggregateCasts(Operation *root) {
  SmallVector<UnrealizedConversionCastOp> casts;
  root->walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
}
