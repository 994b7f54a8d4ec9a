//===- SparseSignatures.cpp - Sparse tensors at a function's boundary -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These conversions visit or insert the entries one at a time, in order.
// Upstream supports that for every format and for dynamic shapes, whereas it
// cannot assemble a tensor of dynamic shape from its arrays.
//
//===----------------------------------------------------------------------===//

#include "SparseSignatures.h"

#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// A flattened sparse tensor has three parts: coordinates, values and shape.
static constexpr size_t kNumParts = 3;

static Value toInteger(ImplicitLocOpBuilder &b, Value index) {
  return arith::IndexCastOp::create(b, b.getI64Type(), index);
}

static SmallVector<Value> readEntries(ImplicitLocOpBuilder &b, Value sparse,
                                      TypeRange types) {
  int64_t numAxes = SparseFormat::of(sparse).getNumSparseAxes();
  Extents shape = tensor::getMixedSizes(b, b.getLoc(), sparse),
          ofValues(llvm::drop_begin(shape, numAxes));
  Index perEntry = product(b, ofValues).max(1);
  Index count =
      Index(b,
            sparse_tensor::NumberOfEntriesOp::create(b, sparse).getResult()) /
      perEntry;
  ofValues.insert(ofValues.begin(), count);
  // The sparsifier cannot bufferize a `foreach` that carries tensors.
  Value coordinates = memref::AllocOp::create(
      b, Extents{count, b.getIndexAttr(numAxes)}, b.getI64Type());
  Value values =
      memref::AllocOp::create(b, ofValues, getElementTypeOrSelf(sparse));
  auto visit = [&](OpBuilder &, Location, ValueRange place, Value element,
                   ValueRange state) {
    SmallVector<Value> at = {(Index(b, state[0]) / perEntry).getValue()};
    for (int64_t axis : llvm::seq(numAxes))
      memref::StoreOp::create(b, toInteger(b, place[axis]), coordinates,
                              ValueRange{at[0], Index(b, axis).getValue()});
    llvm::append_range(at, place.drop_front(numAxes));
    memref::StoreOp::create(b, element, values, at);
    sparse_tensor::YieldOp::create(b, (Index(b, state[0]) + 1).getValue());
  };
  sparse_tensor::ForeachOp::create(b, sparse, Index(b, 0).getValue(), visit);
  SmallVector<Value> parts;
  for (Value buffer : {coordinates, values})
    parts.push_back(bufferization::ToTensorOp::create(
        b, memref::getTensorTypeFromMemRefType(buffer.getType()), buffer,
        /*restrict=*/true, /*writable=*/true));
  parts.push_back(tensor::FromElementsOp::create(
      b, llvm::map_to_vector(shape, [&](OpFoldResult extent) {
        return toInteger(b, Index(b, extent).getValue());
      })));
  for (auto [part, type] : llvm::zip_equal(parts, types))
    part = b.createOrFold<tensor::CastOp>(type, part);
  return parts;
}

static Value insertEntries(ImplicitLocOpBuilder &b, RankedTensorType type,
                           ValueRange parts) {
  auto read = [&](Value tensor, ValueRange at) -> Value {
    return arith::IndexCastOp::create(b, b.getIndexType(),
                                      tensor::ExtractOp::create(b, tensor, at));
  };
  SmallVector<Value> sizes;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      sizes.push_back(read(parts[2], Index(b, axis).getValue()));
  Value empty = tensor::EmptyOp::create(b, type, sizes);
  SmallVector<Value> ends = getValueOrCreateConstantIndexOp(
      b, b.getLoc(), tensor::getMixedSizes(b, b.getLoc(), parts[1]));
  SmallVector<Value> starts(ends.size(), Index(b, 0).getValue()),
      steps(ends.size(), Index(b, 1).getValue());
  auto insert = [&](OpBuilder &, Location, ValueRange at,
                    ValueRange sparse) -> scf::ValueVector {
    SmallVector<Value> place;
    for (int64_t axis : llvm::seq(SparseFormat::get(type)->getNumSparseAxes()))
      place.push_back(read(parts[0], {at[0], Index(b, axis).getValue()}));
    llvm::append_range(place, at.drop_front());
    return {tensor::InsertOp::create(
        b, tensor::ExtractOp::create(b, parts[1], at), sparse[0], place)};
  };
  Value filled =
      scf::buildLoopNest(b, b.getLoc(), starts, ends, steps, empty, insert)
          .results.front();
  return sparse_tensor::LoadOp::create(b, filled, /*hasInserts=*/true);
}

void kernel::restoreSparseSignature(func::FuncOp function) {
  auto signature =
      dyn_cast_or_null<TypeAttr>(function->removeAttr(kSignatureAttrName));
  if (!signature)
    return;
  auto type = cast<FunctionType>(signature.getValue());
  Block &body = function.front();
  auto b = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &body);
  for (auto [position, input] : llvm::enumerate(type.getInputs())) {
    if (!SparseFormat::get(input))
      continue;
    Value sparse = body.insertArgument(position, input,
                                       body.getArgument(position).getLoc());
    ValueRange parts = body.getArguments().slice(position + 1, kNumParts);
    for (auto [part, read] :
         llvm::zip_equal(parts, readEntries(b, sparse, parts.getTypes())))
      part.replaceAllUsesWith(read);
    body.eraseArguments(position + 1, kNumParts);
  }

  Operation *exit = body.getTerminator();
  b.setInsertionPoint(exit);
  for (auto [position, result] : llvm::enumerate(type.getResults()))
    if (SparseFormat::get(result))
      exit->setOperands(
          position, kNumParts,
          insertEntries(b, cast<RankedTensorType>(result),
                        exit->getOperands().slice(position, kNumParts)));
  function.setFunctionType(type);
}
