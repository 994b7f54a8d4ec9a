//===- Annotations.cpp - The dialect's attributes on other ops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;

static LogicalResult verifyCheckpoints(Operation *op, Attribute value) {
  if (!isa<scf::ForOp>(op))
    return op->emitOpError("cannot have '")
           << kCheckpointsAttrName << "', which belongs on an 'scf.for'";
  auto count = dyn_cast<IntegerAttr>(value);
  if (!count || !count.getValue().isStrictlyPositive())
    return op->emitOpError("expects a positive integer for '")
           << kCheckpointsAttrName << "', but got " << value;
  // A step that is not constant is checked at run time.
  auto loop = cast<scf::ForOp>(op);
  if (std::optional<APInt> step = loop.getConstantStep();
      step &&
      (step->isZero() || (step->isNegative() && !loop.getUnsignedCmp())))
    return op->emitOpError("with '")
           << kCheckpointsAttrName << "' needs a positive step";
  return success();
}

LogicalResult AutodiffDialect::verifyOperationAttribute(Operation *op,
                                                        NamedAttribute named) {
  StringRef name = named.getName();
  Attribute value = named.getValue();
  if (name == kCheckpointsAttrName)
    return verifyCheckpoints(op, value);
  if (name == kParallelAttrName && isa<scf::ForOp>(op))
    return success();
  bool namesRule = llvm::is_contained(kRuleAttrNames, name);
  if (!namesRule && !llvm::is_contained(kRuleOptionNames, name) &&
      name != kRecomputeAttrName)
    return op->emitOpError("has the unknown attribute '")
           << name << "'; there are '"
           << llvm::join(ArrayRef(kRuleAttrNames), "', '") << "', '"
           << llvm::join(ArrayRef(kRuleOptionNames), "', '") << "', '"
           << kRecomputeAttrName << "', '" << kCheckpointsAttrName << "' and '"
           << kParallelAttrName << "'";

  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return op->emitOpError("cannot have '")
           << name << "', which belongs on a 'func.func'";
  if (namesRule && !isa<FlatSymbolRefAttr>(value))
    return op->emitOpError("expects the name of a function for '")
           << name << "', but got " << value;
  if (name == kFpropAttrName && !op->hasAttr(kBpropAttrName))
    return op->emitOpError("has '") << name << "', but no '" << kBpropAttrName
                                    << "' to take its residuals";
  if (name == kRefusalAttrName && !isa<StringAttr>(value))
    return op->emitOpError("expects a string for '")
           << name << "', but got " << value;
  if (name == kFusedAttrName && !op->hasAttr(kFpropAttrName) &&
      (op->hasAttr(kBpropAttrName) || !op->hasAttr(kRefusalAttrName)))
    return op->emitOpError("has '")
           << name << "', so reverse mode needs an '" << kFpropAttrName
           << "' or an '" << kRefusalAttrName << "'";
  if ((name == kRecomputeAttrName || name == kFusedAttrName) &&
      !isa<UnitAttr>(value) && value != BoolAttr::get(getContext(), true))
    return op->emitOpError("expects no value for '")
           << name << "', but got " << value;

  // Mark the function `no_inline`, or an inliner would silently replace the
  // custom rule by the derivative of the body. A verifier is the only hook that
  // runs between loading a module and the first pass. The change is
  // thread-safe, since it touches only the op that is being verified.
  function.setNoInline(true);
  return success();
}
