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
  if (name != kBpropAttrName && name != kRecomputeAttrName)
    return op->emitOpError("has the unknown attribute '")
           << name << "'; there are '" << kBpropAttrName << "', '"
           << kRecomputeAttrName << "' and '" << kCheckpointsAttrName << "'";

  auto function = dyn_cast<func::FuncOp>(op);
  if (!function)
    return op->emitOpError("cannot have '")
           << name << "', which belongs on a 'func.func'";
  if (name == kBpropAttrName && !isa<FlatSymbolRefAttr>(value))
    return op->emitOpError("expects the name of a function for '")
           << name << "', but got " << value;
  if (name == kRecomputeAttrName && !isa<UnitAttr>(value) &&
      value != BoolAttr::get(getContext(), true))
    return op->emitOpError("expects no value for '")
           << name << "', but got " << value;

  // An inliner would silently put the body's derivative in the rule's place.
  // This hook is the one that runs between loading a module and any pass, and
  // the flag is a property of the op being verified, which no other thread has.
  function.setNoInline(true);
  return success();
}
