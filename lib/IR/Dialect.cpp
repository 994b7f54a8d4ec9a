//===- Dialect.cpp - The autodiff dialect ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dialect.h"

#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/IR/Dialect.cpp.inc"

#include "autodiff/IR/Enums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "autodiff/IR/Attributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "autodiff/IR/Interfaces.cpp.inc"
#include "autodiff/IR/TypeInterfaces.cpp.inc"
#include "autodiff/IR/Types.cpp.inc"

namespace {
struct AutodiffInliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

struct AutodiffBytecode : BytecodeDialectInterface {
  explicit AutodiffBytecode(Dialect *dialect)
      : BytecodeDialectInterface(dialect) {}

  /// The bytecode version of the dialect. A change to what an op stores must
  /// raise the number and add `upgradeFromVersion`.
  struct Version : DialectVersion {
    uint64_t number = 1;
  };

  void writeVersion(DialectBytecodeWriter &writer) const final {
    writer.writeVarInt(Version().number);
  }

  std::unique_ptr<DialectVersion>
  readVersion(DialectBytecodeReader &reader) const final {
    auto version = std::make_unique<Version>();
    if (failed(reader.readVarInt(version->number)))
      return nullptr;
    if (version->number <= Version().number)
      return version;
    reader.emitError("this has version ")
        << version->number
        << " of the autodiff dialect, but this release reads "
        << "only up to " << Version().number;
    return nullptr;
  }
};
} // namespace

void AutodiffDialect::initialize() {
  addComplexOps();
  addElementwiseOps();
  addFactorizationOps();
  addFourierOps();
  addGradientOps();
  addLinearAlgebraOps();
  addNetworkOps();
  addRandomOps();
  addReductionOps();
  addSequenceOps();
  addShapeOps();
  addSparseOps();
  addSparsityOps();
  addSpecialOps();
  addSpectralOps();
  addStatisticsOps();
  addWindowOps();
  addAttributes<FftNormAttr>();
  addTypes<SequenceType>();
  addInterfaces<AutodiffBytecode, AutodiffInliner>();
}

Operation *AutodiffDialect::materializeConstant(OpBuilder &builder,
                                                Attribute value, Type type,
                                                Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

LogicalResult SequenceType::verify(function_ref<InFlightDiagnostic()> emitError,
                                   RankedTensorType itemType) {
  if (itemType.getEncoding())
    return emitError() << "a sequence holds dense tensors, not " << itemType;
  return success();
}

RankedTensorType SequenceType::getStackedType() const {
  return RankedTensorType::Builder(getItemType())
      .insertDim(ShapedType::kDynamic, 0);
}

bool autodiff::hasShadow(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && isa<ComplexType, FloatType>(buffer.getElementType()) &&
         isDifferentiable(buffer.getElementType());
}

bool autodiff::hasDerivativeValue(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector
             ? !vector.isScalable() && isa<FloatType>(vector.getElementType())
             : isDifferentiable(type);
}

bool autodiff::isDifferentiable(Type type) {
  if (isa<DifferentiableTypeInterface>(type))
    return true;
  if (auto sequence = dyn_cast<SequenceType>(type))
    type = sequence.getItemType();
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    type = tensor.getElementType();
  if (auto complex = dyn_cast<ComplexType>(type))
    type = complex.getElementType();
  return isa<FloatType>(type);
}
