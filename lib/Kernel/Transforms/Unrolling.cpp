//===- Unrolling.cpp - Nests as straight-line code ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Unrolling.h"

#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Scalar.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

bool kernel::fitsRegisters(Type type, int64_t maxExtent) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         (tensor.getElementType().isIntOrIndexOrFloat() ||
          isa<ComplexType>(tensor.getElementType())) &&
         llvm::all_of(tensor.getShape(),
                      [&](int64_t n) { return n > 0 && n <= maxExtent; }) &&
         getStaticVolume(tensor.getShape()).value_or(INT64_MAX) <=
             CostModel::maxUnrolledRow;
}

static SmallVector<Value> buildPoint(OpBuilder &builder, Location loc,
                                     ArrayRef<int64_t> shape,
                                     int64_t position) {
  return llvm::map_to_vector(delinearize(position, computeStrides(shape)),
                             [&](int64_t index) -> Value {
                               return arith::ConstantIndexOp::create(
                                   builder, loc, index);
                             });
}

SmallVector<Value> kernel::buildElements(OpBuilder &builder, Location loc,
                                         Value tensor) {
  if (auto known = tensor.getDefiningOp<tensor::FromElementsOp>())
    return known.getElements();
  auto type = cast<RankedTensorType>(tensor.getType());
  if (tensor.getDefiningOp<tensor::EmptyOp>()) {
    ScalarBuilder scalars(loc, builder);
    return SmallVector<Value>(type.getNumElements(),
                              Scalar(scalars, type.getElementType(), 0));
  }
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t position) {
        return builder.createOrFold<tensor::ExtractOp>(
            loc, tensor, buildPoint(builder, loc, type.getShape(), position));
      });
}

unsigned kernel::countLongLoops(NestOp nest) {
  ArrayRef<int64_t> extents = nest.getStaticExtents();
  return llvm::find_if_not(llvm::reverse(extents), CostModel::isShort).base() -
         extents.begin();
}

bool kernel::canUnroll(NestOp nest) {
  auto isAllowed = [&](Operation *op) {
    if (std::optional<Access> access = Access::get(op);
        access && isa<MemRefType>(access->getType())) {
      auto dest = dyn_cast<BlockArgument>(access->getBase());
      return dest && isa<NestOp>(dest.getOwner()->getParentOp()) &&
             (dest.getOwner() != nest.getBody() ||
              op->getParentOfType<scf::IfOp>() ==
                  nest->getParentOfType<scf::IfOp>());
    }
    if (isa<NestOp>(op))
      return isa<NestOp>(op->getParentOp());
    return isa<CheckOp, scf::IfOp>(op) ||
           (!op->getNumRegions() && isMemoryEffectFree(op) &&
            llvm::none_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>));
  };
  return !nest.getBody()
              ->walk([&](Operation *op) {
                return WalkResult(success(isAllowed(op)));
              })
              .wasInterrupted();
}

Value Unroller::buildUpdate(OpBuilder &builder, Location loc, Value tensor,
                            ValueRange indices, Value element) const {
  std::optional<SmallVector<int64_t>> known =
      getConstantIntValues(getAsOpFoldResult(indices));
  ArrayRef<int64_t> shape = cast<RankedTensorType>(tensor.getType()).getShape();
  // Code that never runs may be out of range.
  if (!known || !fitsRegisters(tensor.getType(), maxExtent) ||
      !llvm::equal(*known, shape, [](int64_t index, int64_t extent) {
        return index >= 0 && index < extent;
      }))
    return tensor::InsertOp::create(builder, loc, element, tensor, indices);
  SmallVector<Value> elements = buildElements(builder, loc, tensor);
  elements[mlir::linearize(*known, computeStrides(shape))] = element;
  return tensor::FromElementsOp::create(builder, loc, tensor.getType(),
                                        elements);
}

void Unroller::copy(OpBuilder &builder, Operation *op, IRMapping &mapping) {
  Location loc = op->getLoc();
  auto operands = llvm::map_to_vector(
      op->getOperands(), [&](Value x) { return mapping.lookupOrDefault(x); });
  if (std::optional<Access> access = Access::get(op);
      access && contents.contains(access->getBase())) {
    Value &tensor = contents[access->getBase()];
    ValueRange indices =
        ValueRange(operands).take_back(access->getIndices().size());
    auto read = [&] {
      return builder.createOrFold<tensor::ExtractOp>(loc, tensor, indices);
    };
    StoreOp store = access->getStore();
    if (!store)
      return mapping.map(op->getResult(0), read());
    Value element = operands.front();
    if (store.getKind() != arith::AtomicRMWKind::assign)
      element = buildCombine(builder, loc, store.getKind(), read(), element);
    tensor = buildUpdate(builder, loc, tensor, indices, element);
    return;
  }
  if (isa<tensor::InsertOp>(op))
    return mapping.map(op->getResult(0),
                       buildUpdate(builder, loc, operands[1],
                                   ValueRange(operands).drop_front(2),
                                   operands[0]));
  Operation *made = builder.clone(*op, mapping);
  if (SmallVector<Value> folded; !op->getNumRegions() &&
                                 succeeded(builder.tryFold(made, folded)) &&
                                 !folded.empty()) {
    mapping.map(op->getResults(), folded);
    made->erase();
  }
}

void Unroller::copyPoints(OpBuilder &builder, Block &body,
                          ValueRange inductionVars, ArrayRef<int64_t> extents) {
  for (int64_t position : llvm::seq(computeProduct(extents))) {
    IRMapping mapping;
    mapping.map(inductionVars, buildPoint(builder, builder.getUnknownLoc(),
                                          extents, position));
    for (Operation &op : body)
      copy(builder, &op, mapping);
  }
}

void Unroller::unroll(NestOp nest) {
  for (auto [dest, init] :
       llvm::zip_equal(nest.getDestinations(), nest.getInits()))
    contents[dest] = init;
  OpBuilder builder(nest);
  copyPoints(builder, *nest.getBody(), nest.getInductionVars(),
             nest.getStaticExtents());
  for (auto [result, dest] :
       llvm::zip_equal(nest.getResults(), nest.getDestinations()))
    result.replaceAllUsesWith(contents.at(dest));
  contents.clear();
  nest.erase();
}

void Unroller::unrollLoops(NestOp nest, unsigned first, unsigned count) {
  Block held;
  held.getOperations().splice(held.end(), nest.getBody()->getOperations());
  auto builder = OpBuilder::atBlockEnd(nest.getBody());
  copyPoints(builder, held, nest.getInductionVars().slice(first, count),
             nest.getStaticExtents().slice(first, count));
  held.clear();
  // The removed indices have no uses left.
  while (count--)
    eraseLoop(nest, first, nest.getInductionVars()[first ? 0 : count + 1]);
}
