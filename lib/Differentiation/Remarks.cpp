//===- Remarks.cpp - What the pass tells its user -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Remarks.h"

#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Support/Structured.h"
#include "mlir/IR/Remarks.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Such as `32 bytes`, or `8 bytes times its dynamic extents`.
static std::string describeSize(Value value) {
  Type element = getElementTypeOrSelf(value);
  if (isAggregate(value.getType()) ||
      !(element.isIntOrIndexOrFloat() || isa<ComplexType>(element)))
    return "its size is known only at run time";
  uint64_t bytes = DataLayout().getTypeSize(element).getFixedValue();
  for (int64_t extent : getShape(value))
    if (ShapedType::isStatic(extent))
      bytes = llvm::SaturatingMultiply(bytes, uint64_t(extent));
  return llvm::formatv("{0} bytes{1}", bytes,
                       ShapedType::isStaticShape(getShape(value))
                           ? ""
                           : " times its dynamic extents");
}

void autodiff::remarkSaved(Value value, StringRef when, StringRef why) {
  // Extents and positions are bookkeeping, of which most is folded away later.
  if (!value.getContext()->getRemarkEngine() || value.getType().isIndex() ||
      isa_and_present<ShapeOfOp>(value.getDefiningOp()))
    return;
  std::string message =
      llvm::formatv("saved {0} ({1}) {2}, since {3}", value.getType(),
                    describeSize(value), when, why);
  remark::analysis(value.getLoc(),
                   remark::RemarkOpts::name("Saved").category("autodiff"))
      << StringRef(message);
}

void autodiff::remarkSavedAcross(Operation *border) {
  if (!border->getContext()->getRemarkEngine())
    return;
  Block *block = border->getBlock();
  // Rules build ops that nothing needs, which are still there.
  Producers live(*block, block->back().getOperands());
  auto isReader = [&](Operation *user) {
    Operation *outer = block->findAncestorOpInBlock(*user);
    return !isShapeQuery(user) && live.ops.contains(outer) &&
           border->isBeforeInBlock(outer);
  };
  for (Operation &op :
       llvm::make_range(block->begin(), border->getIterator())) {
    for (Value result : op.getResults()) {
      auto reader = llvm::find_if(result.getUsers(), isReader);
      if (reader != result.user_end() && !op.hasTrait<OpTrait::ConstantLike>())
        remarkSaved(
            result, "for the backward sweep",
            ("'" + reader->getName().getStringRef() + "' reads it there")
                .str());
    }
  }
}

/// The upstream pass that lowers `op` to ops that have rules, or an empty
/// string.
static StringRef findLoweringPass(Operation *op) {
  auto find = [](StringRef name) {
    return llvm::StringSwitch<StringRef>(name)
        .Case("affine", "--lower-affine")
        .Cases({"arith.scaling_extf", "arith.scaling_truncf"}, "--arith-expand")
        .Case("quant", "--lower-quant-ops")
        .Case("shard", "--shard-partition")
        .Case("sparse_tensor.foreach", "--lower-sparse-foreach-to-scf")
        .Cases({"sparse_tensor.iterate", "sparse_tensor.coiterate"},
               "--lower-sparse-iteration-to-scf")
        .Case("tosa", "--tosa-infer-shapes --tosa-to-linalg-pipeline")
        .Default("");
  };
  StringRef pass = find(op->getName().getStringRef());
  return pass.empty() ? find(op->getName().getDialectNamespace()) : pass;
}

std::string autodiff::suggestLowering(Operation *op) {
  StringRef pass = findLoweringPass(op);
  return pass.empty() ? "" : ("lower it with " + pass + ", or ").str();
}
