//===- Borders.cpp - Where buffers meet raised code -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

Type autodiff::getRaisedType(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer)
    return getRaisedEncodedType(getRaisedVectorType(type));
  Type element = buffer.getElementType();
  if (!element.isIntOrIndexOrFloat() && !isa<ComplexType>(element))
    return type;
  return RankedTensorType::get(buffer.getShape(), element);
}

Value autodiff::convertAtBorder(ImplicitLocOpBuilder &b, Value value, Type type,
                                bool isOverwritten) {
  Type own = value.getType();
  if (own == type)
    return value;
  if (isa<MemRefType>(type))
    return bufferization::ToBufferOp::create(
        b, type, castTo(b, value, getRaisedType(type)));
  if (isa<MemRefType>(own)) {
    Value tensor = bufferization::ToTensorOp::create(b, getRaisedType(own),
                                                     value, /*restrict=*/true);
    if (isOverwritten)
      tensor = bufferization::AllocTensorOp::create(
          b, cast<RankedTensorType>(tensor.getType()), ValueRange(), tensor);
    return castTo(b, tensor, type);
  }
  if (isa<VectorType>(own) || isa<VectorType>(type))
    return convertVector(b, value, type);
  if (getRaisedType(own) != own || getRaisedType(type) != type)
    return sparse_tensor::ConvertOp::create(b, type, value);
  return castTo(b, value, type);
}

void autodiff::storeTensor(ImplicitLocOpBuilder &b, Value tensor,
                           Value buffer) {
  bufferization::MaterializeInDestinationOp::create(
      b, Type(), tensor, buffer, /*restrict=*/false, /*writable=*/true);
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// The address of the first byte of `buffer`, and that after its last.
static std::pair<Index, Index> buildByteRange(ImplicitLocOpBuilder &b,
                                              Value buffer) {
  auto layout = memref::ExtractStridedMetadataOp::create(b, buffer);
  Index first(b, layout.getOffset()), last = first;
  SmallVector<OpFoldResult> sizes =
      getAsOpFoldResult(ValueRange(layout.getSizes()));
  for (auto [size, stride] : llvm::zip_equal(sizes, layout.getStrides())) {
    Index reach = (Index(b, size) - 1) * stride;
    first = first + reach.min(0);
    last = last + reach.max(0);
  }
  auto bytes = static_cast<int64_t>(
      DataLayout().getTypeSize(getElementTypeOrSelf(buffer)).getFixedValue());
  Index address(
      b, memref::ExtractAlignedPointerAsIndexOp::create(b, buffer).getResult());
  Index begin = address + first * bytes;
  return {begin,
          begin.where(product(b, sizes).eq(0), address + (last + 1) * bytes)};
}

/// Fails the call if one of the `written` buffers overlaps another buffer.
static void checkOverlaps(ImplicitLocOpBuilder &b, ValueRange operands,
                          const BitVector &written) {
  SmallVector<std::tuple<size_t, Index, Index>> ranges;
  for (auto [position, operand] : llvm::enumerate(operands)) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    if (written.none() || !type || !type.isStrided() ||
        getRaisedType(type) == type)
      continue;
    auto [begin, end] = buildByteRange(b, operand);
    for (auto [other, otherBegin, otherEnd] : ranges)
      if (written[position] || written[other])
        cf::AssertOp::create(b, begin.max(otherBegin).ge(end.min(otherEnd)),
                             ("buffer arguments " + Twine(other) + " and " +
                              Twine(position) +
                              " overlap, and one of them is written")
                                 .str());
    ranges.emplace_back(position, begin, end);
  }
}

Border::Border(ImplicitLocOpBuilder &builder, const RaisedFunction &raised,
               ValueRange operands, ValueRange shadows)
    : builder(builder) {
  SmallVector<Value> all(operands);
  for (memref::GlobalOp global : raised.globals)
    all.push_back(memref::GetGlobalOp::create(builder, global.getType(),
                                              global.getName()));
  BitVector isWritten(all.size());
  for (unsigned position : raised.written) {
    isWritten.set(position);
    written.push_back(all[position]);
  }
  ArrayRef<Type> types = func::FuncOp(raised.function).getArgumentTypes();
  for (auto [position, operand, type] : llvm::enumerate(all, types))
    arguments.push_back(
        getRaisedType(operand.getType()) == operand.getType()
            ? operand
            : convertAtBorder(builder, operand, type, isWritten[position]));
  llvm::append_range(all, shadows);
  isWritten.resize(all.size(), true);
  checkOverlaps(builder, all, isWritten);
}

SmallVector<Value> Border::finish(ValueRange results, TypeRange types) {
  for (auto [tensor, buffer] :
       llvm::zip_equal(results.drop_front(types.size()), written))
    storeTensor(builder,
                castTo(builder, tensor, getRaisedType(buffer.getType())),
                buffer);
  SmallVector<Value> own;
  for (auto [result, type] : llvm::zip(results, types))
    own.push_back(convertAtBorder(builder, result, type));
  return own;
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

SmallVector<Value> raising::retypeSignature(func::FuncOp function,
                                            ArrayRef<Type> inputs,
                                            ArrayRef<Type> results,
                                            ArrayRef<unsigned> written) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  SmallVector<Value> originals;
  for (auto [argument, type] :
       llvm::zip_equal(function.front().getArguments(), inputs)) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(argument.getUses()));
    Type old = argument.getType();
    argument.setType(type);
    b.setLoc(argument.getLoc());
    originals.push_back(convertAtBorder(b, argument, old));
    for (OpOperand *use : uses)
      use->set(originals.back());
  }
  SmallVector<Type> all(results);
  for (unsigned position : written)
    all.push_back(inputs[position]);
  for (Block &block : function.getBody()) {
    auto exit = dyn_cast<func::ReturnOp>(block.back());
    if (!exit)
      continue;
    b.setInsertionPoint(exit);
    b.setLoc(exit.getLoc());
    SmallVector<Value> values(exit.getOperands());
    for (unsigned position : written)
      values.push_back(originals[position]);
    for (auto [value, type] : llvm::zip_equal(values, all))
      value = convertAtBorder(b, value, type);
    exit->setOperands(values);
  }
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setFunctionType(b.getFunctionType(inputs, all));
  return originals;
}

SmallVector<unsigned> autodiff::raiseSignature(func::FuncOp function,
                                               bool keepsBuffers) {
  auto convert = [&](Type type) {
    return keepsBuffers && isa<MemRefType>(type) ? type : getRaisedType(type);
  };
  auto inputs = llvm::map_to_vector(function.getArgumentTypes(), convert),
       results = llvm::map_to_vector(function.getResultTypes(), convert);
  if (function.isExternal() ||
      function.getFunctionType() ==
          FunctionType::get(function.getContext(), inputs, results))
    return {};
  // Outside a pass, only the dialects that the source uses are loaded.
  DialectRegistry registry;
  addRaisingDialects(registry);
  function.getContext()->appendDialectRegistry(registry);
  for (StringRef name : registry.getDialectNames())
    function.getContext()->getOrLoadDialect(name);

  // The function's callers keep the signature that they know.
  if (Operation *table = function->getParentOp();
      table && !SymbolTable::symbolKnownUseEmpty(function, table)) {
    func::FuncOp original = function.clone();
    original.setPrivate();
    StringAttr name =
        SymbolTable(table).insert(original, function->getIterator());
    std::ignore = SymbolTable::replaceAllSymbolUses(function, name, table);
  }
  SmallVector<unsigned> written =
      keepsBuffers ? SmallVector<unsigned>() : findWrittenArguments(function);
  llvm::erase_if(written, [&](unsigned position) {
    return isa<BaseMemRefType>(inputs[position]);
  });
  retypeSignature(function, inputs, results, written);
  return written;
}
