//===- Bufferize.cpp - From reference-counted tensors to buffers ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "autodiff/Kernel/Buffers/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static Type getBufferType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? MemRefType::get(tensor.getShape(), tensor.getElementType())
                : type;
}

static bool isSupported(Type type) {
  if (!isa<TensorType>(type))
    return true;
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         isa<IntegerType, IndexType, FloatType, ComplexType>(
             tensor.getElementType());
}

/// Reports an error if `op` uses tensors and has no equivalent on buffers.
static LogicalResult verifySupported(Operation *op) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  if (auto function = dyn_cast<func::FuncOp>(op)) {
    llvm::append_range(types, function.getArgumentTypes());
    llvm::append_range(types, function.getResultTypes());
  }
  for (Type type : types)
    if (!isSupported(type))
      return op->emitOpError("has the type ")
             << type << ", but only ranked, dense tensors of numbers can be "
             << "compiled";
  if (llvm::none_of(types, llvm::IsaPred<TensorType>) ||
      isa_and_present<KernelDialect>(op->getDialect()) || isContraction(op) ||
      (isa<tensor::ExtractSliceOp>(op) &&
       llvm::all_of(op->getUsers(),
                    [](Operation *user) {
                      return isContraction(user) ||
                             isa<RetainOp, ReleaseOp>(user);
                    })) ||
      isa<arith::ConstantOp, arith::SelectOp, ub::PoisonOp, tensor::EmptyOp,
          tensor::SplatOp, tensor::FromElementsOp, tensor::ExtractOp,
          tensor::InsertOp, tensor::DimOp, tensor::CastOp, scf::ForOp,
          scf::WhileOp, scf::IfOp, scf::IndexSwitchOp, scf::ExecuteRegionOp,
          scf::YieldOp, scf::ConditionOp, func::FuncOp, func::CallOp,
          func::ReturnOp, bufferization::ToTensorOp, bufferization::ToBufferOp>(
          op))
    return success();
  return op->emitOpError("cannot be compiled: it has no lowering on tensors");
}

namespace {
/// Rewrites ops in place, in program order, so an op's operands are already
/// buffers when it is visited. Its typed accessors, which expect tensors, must
/// therefore not be used.
class Bufferizer {
public:
  explicit Bufferizer(ModuleOp module)
      : builder(module.getLoc(), module.getContext()), symbols(module) {}

  void bufferize(Operation *op);

private:
  /// The replacement of an op with one result and no region, or null.
  Value buildReplacement(Operation *op);
  Value buildConstant(ElementsAttr elements, MemRefType type);
  Value buildCopy(Value memref, MemRefType type);
  void copyExternalResults(func::CallOp call);

  ImplicitLocOpBuilder builder;
  SymbolTable symbols;
  DenseMap<Attribute, memref::GlobalOp> globals;
};
} // namespace

Value Bufferizer::buildConstant(ElementsAttr elements, MemRefType type) {
  memref::GlobalOp &global = globals[elements];
  if (!global) {
    OpBuilder detached(builder.getContext());
    global = memref::GlobalOp::create(
        detached, builder.getLoc(), ("constant." + Twine(globals.size())).str(),
        builder.getStringAttr("private"), type, elements, /*constant=*/true,
        builder.getI64IntegerAttr(64));
    symbols.insert(global, symbols.getOp()->getRegion(0).front().begin());
  }
  Value memory = memref::GetGlobalOp::create(builder, type, global.getName());
  return ViewOp::create(builder, type, memory, /*offset=*/Value(),
                        /*sizes=*/ValueRange(), /*borrowed=*/true);
}

Value Bufferizer::buildCopy(Value memref, MemRefType type) {
  Value copy = AllocOp::create(
      builder, type, getDynamicSizes(builder, memref, type), /*fill=*/Value());
  buildNest(builder, builder.getLoc(), getExtents(builder, copy), /*inits=*/{},
            [&](ValueRange indices, ValueRange) {
              StoreOp::create(builder, arith::AtomicRMWKind::assign,
                              memref::LoadOp::create(builder, memref, indices),
                              copy, indices);
            });
  return copy;
}

Value Bufferizer::buildReplacement(Operation *op) {
  OperandRange operands = op->getOperands();
  Type resultType = op->getResult(0).getType();
  if (isa<tensor::ExtractOp>(op))
    return memref::LoadOp::create(builder, operands[0], operands.drop_front());
  if (isa<tensor::DimOp>(op))
    return memref::DimOp::create(builder, operands[0], operands[1]);
  if (isa<bufferization::ToBufferOp>(op)) {
    // The copy is never released: the runtime frees it when the entry returns.
    Value copy =
        buildCopy(operands[0], cast<MemRefType>(operands[0].getType()));
    return builder.createOrFold<memref::CastOp>(resultType, copy);
  }
  if (!isa<TensorType>(resultType))
    return nullptr;

  auto type = cast<MemRefType>(getBufferType(resultType));
  auto allocate = [&](ValueRange sizes, Value fill = {}) -> Value {
    return AllocOp::create(builder, type, sizes, fill);
  };
  auto view = [&](ValueRange sizes) -> Value {
    return ViewOp::create(builder, type, operands[0], /*offset=*/Value(),
                          sizes);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](tensor::EmptyOp) { return allocate(operands); })
      .Case([&](tensor::SplatOp) {
        return allocate(operands.drop_front(), operands[0]);
      })
      .Case([&](ub::PoisonOp) {
        Value zero = arith::ConstantIndexOp::create(builder, 0);
        return allocate(SmallVector<Value>(type.getNumDynamicDims(), zero));
      })
      .Case([&](tensor::FromElementsOp) {
        Value buffer = allocate({});
        SmallVector<int64_t> strides = computeStrides(type.getShape());
        for (auto [position, element] : llvm::enumerate(operands)) {
          SmallVector<Value> indices;
          for (int64_t index : delinearize(position, strides))
            indices.push_back(arith::ConstantIndexOp::create(builder, index));
          memref::StoreOp::create(builder, element, buffer, indices);
        }
        return buffer;
      })
      .Case([&](tensor::InsertOp) {
        memref::StoreOp::create(builder, operands[0], operands[1],
                                operands.drop_front(2));
        return operands[1];
      })
      .Case([&](arith::ConstantOp constant) {
        return type.getNumElements()
                   ? buildConstant(cast<ElementsAttr>(constant.getValue()),
                                   type)
                   : allocate({});
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        return memref::SubViewOp::create(
            builder, operands[0], slice.getMixedOffsets(),
            slice.getMixedSizes(), slice.getMixedStrides());
      })
      .Case([&](ReshapeOp) { return view(operands.drop_front()); })
      .Case([&](tensor::CastOp) {
        return view(getDynamicSizes(builder, operands[0], type));
      })
      .Case([&](bufferization::ToTensorOp) {
        return buildCopy(operands[0], type);
      })
      .Default(Value());
}

/// By upstream's convention, an external function returns memory from `malloc`.
/// Such memory has no reference count, so each result is copied and freed.
void Bufferizer::copyExternalResults(func::CallOp call) {
  builder.setInsertionPointAfter(call);
  for (Value result : call.getResults()) {
    if (!isa<TensorType>(result.getType()))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(result.getUses()));
    auto type = cast<MemRefType>(getBufferType(result.getType()));
    result.setType(type);
    Value copy = buildCopy(result, type);
    memref::DeallocOp::create(builder, result);
    for (OpOperand *use : uses)
      use->set(copy);
  }
}

void Bufferizer::bufferize(Operation *op) {
  builder.setInsertionPoint(op);
  builder.setLoc(op->getLoc());
  if (auto nest = dyn_cast<NestOp>(op)) {
    SmallVector<Value> buffers = nest.getInits();
    for (auto [dest, buffer] : llvm::zip_equal(nest.getDestinations(), buffers))
      dest.replaceAllUsesWith(buffer);
    nest.getBody()->eraseArguments(nest.getNumLoops(), buffers.size());
    op = moveBodyToNewNest(builder, nest, /*inits=*/{});
    nest->replaceAllUsesWith(buffers);
    nest.erase();
  } else if (isContraction(op)) {
    OperationState state(op->getLoc(), op->getName(), op->getOperands(),
                         /*types=*/{}, op->getAttrs());
    state.addRegion()->takeBody(op->getRegion(0));
    builder.create(state);
    op->replaceAllUsesWith(op->getOperands().take_back(op->getNumResults()));
    return op->erase();
  } else if (auto library = dyn_cast<LibraryOp>(op)) {
    SmallVector<Value> outputs;
    for (OpResult result : op->getResults())
      outputs.push_back(AllocOp::create(
          builder, getBufferType(result.getType()),
          library.getSizesOf(result.getResultNumber()), /*fill=*/Value()));
    LibraryOp::create(
        builder, TypeRange(), library.getCallee(), library.getInputs(),
        /*sizes=*/ValueRange(), outputs, library.getCommunicates());
    op->replaceAllUsesWith(outputs);
    return op->erase();
  } else if (auto function = dyn_cast<func::FuncOp>(op)) {
    function.setType(builder.getFunctionType(
        llvm::map_to_vector(function.getArgumentTypes(), getBufferType),
        llvm::map_to_vector(function.getResultTypes(), getBufferType)));
  } else if (auto call = dyn_cast<func::CallOp>(op)) {
    if (symbols.lookup<func::FuncOp>(call.getCallee()).isExternal())
      copyExternalResults(call);
  } else if (Value replacement =
                 op->getNumResults() == 1 ? buildReplacement(op) : Value()) {
    op->getResult(0).replaceAllUsesWith(replacement);
    return op->erase();
  }

  for (Value result : op->getResults())
    result.setType(getBufferType(result.getType()));
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      for (Value argument : block.getArguments())
        argument.setType(getBufferType(argument.getType()));
      for (Operation *inner : llvm::to_vector(llvm::make_pointer_range(block)))
        bufferize(inner);
    }
  }
}

namespace {
struct BufferizePass : autodiff::impl::BufferizePassBase<BufferizePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (module
            .walk<WalkOrder::PreOrder>(
                [](Operation *op) { return WalkResult(verifySupported(op)); })
            .wasInterrupted())
      return signalPassFailure();
    Bufferizer bufferizer(module);
    for (auto function : module.getOps<func::FuncOp>())
      bufferizer.bufferize(function);
  }
};
} // namespace
