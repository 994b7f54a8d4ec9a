//===- RuntimeCalls.cpp - Calls that survive bufferization ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The runtime takes addresses, but no analysis knows for how long an address is
// in use. So the program calls a function on tensors, which calls one on
// buffers, and only that one takes their addresses. An operand of a call is
// neither overwritten nor freed before the call returns. The functions must
// therefore not be inlined.
//
//===----------------------------------------------------------------------===//

#include "Nests.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Builds a call of a new function, whose body `buildBody` fills.
static ValueRange
callOutlined(ImplicitLocOpBuilder &b, SymbolTable &symbols, const Twine &name,
             ValueRange operands, TypeRange results,
             function_ref<SmallVector<Value>(ValueRange)> buildBody) {
  auto function = func::FuncOp::create(
      b.getLoc(), name.str(), b.getFunctionType(operands.getTypes(), results));
  function.setPrivate();
  function.setNoInline(true);
  symbols.insert(function);
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(function.addEntryBlock());
    func::ReturnOp::create(b, buildBody(function.getArguments()));
  }
  return func::CallOp::create(b, function, operands).getResults();
}

static MemRefType getBufferType(Type type) {
  auto tensor = cast<ShapedType>(type);
  return MemRefType::get(tensor.getShape(), tensor.getElementType());
}

void kernel::replaceByCall(LibraryOp op, SymbolTable &symbols) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  StringRef name = op.getCallee();
  auto onBuffers = [&](ValueRange buffers) -> SmallVector<Value> {
    SmallVector<Value> arguments(buffers);
    for (Value &argument : arguments)
      if (isa<MemRefType>(argument.getType()))
        argument = memref::ExtractAlignedPointerAsIndexOp::create(b, argument);
    auto routine = symbols.lookup<func::FuncOp>(name);
    if (!routine) {
      routine = func::FuncOp::create(
          b.getLoc(), name,
          b.getFunctionType(ValueRange(arguments).getTypes(), {}));
      routine.setPrivate();
      symbols.insert(routine);
    }
    func::CallOp::create(b, routine, arguments);
    return {};
  };
  auto onTensors = [&](ValueRange operands) {
    SmallVector<Value> buffers(operands.take_front(op.getInputs().size())),
        results;
    ValueRange sizes = operands.drop_front(buffers.size());
    for (Value &input : buffers)
      if (isa<TensorType>(input.getType()))
        input = bufferization::ToBufferOp::create(
            b, getBufferType(input.getType()), input, /*read_only=*/true);
    for (Type result : op.getResultTypes()) {
      MemRefType type = getBufferType(result);
      buffers.push_back(memref::AllocOp::create(
          b, type, sizes.take_front(type.getNumDynamicDims())));
      sizes = sizes.drop_front(type.getNumDynamicDims());
    }
    callOutlined(b, symbols, name + ".buffers", buffers, {}, onBuffers);
    for (auto [buffer, type] :
         llvm::zip_equal(ArrayRef(buffers).take_back(op.getNumResults()),
                         op.getResultTypes()))
      results.push_back(bufferization::ToTensorOp::create(
          b, type, buffer, /*restrict=*/true, /*writable=*/true));
    return results;
  };
  op.replaceAllUsesWith(callOutlined(b, symbols, name + ".tensors",
                                     op.getOperands(), op.getResultTypes(),
                                     onTensors));
  op.erase();
}
