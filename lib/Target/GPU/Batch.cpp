//===- Batch.cpp - Steps on each matrix of a batch ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Batch.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

Scalar kernel::replaceByNaN(Scalar condition, Scalar x) {
  Scalar nan = real(x).constant(NAN);
  return select(condition, x.isComplex() ? makeComplex(nan, nan) : nan, x);
}

Array kernel::viewBatch(ScalarBuilder &b, Value buffer, OpFoldResult count,
                        const Extents &shape) {
  Extents whole = shape;
  whole.insert(whole.begin(), count);
  return {buildView(b, b.getLoc(), buffer, whole), shape};
}

bool kernel::replaceWhere(ScalarBuilder &b, Operation *op, Value condition,
                          function_ref<void()> build) {
  if (matchPattern(condition, m_Zero()))
    return false;
  b.setInsertionPoint(op);
  if (matchPattern(condition, m_One())) {
    build();
    op->erase();
    return true;
  }
  auto branch = scf::IfOp::create(b, condition, /*withElseRegion=*/true);
  op->moveBefore(branch.elseYield());
  b.setInsertionPoint(branch.thenYield());
  build();
  return false;
}

Batch::~Batch() {
  for (Value buffer : temporaries)
    ReleaseOp::create(b, buffer);
}

Array Batch::allocate(const Extents &shape, Type type, Value fill) {
  Extents whole = shape;
  if (!isFused)
    whole.insert(whole.begin(), count);
  auto [staticShape, sizes] = decomposeMixedValues(whole);
  temporaries.push_back(AllocOp::create(b, MemRefType::get(staticShape, type),
                                        sizes, fill, /*device=*/!isFused));
  return {temporaries.back(), shape, /*isLocal=*/isFused};
}

void Batch::release(const Array &array) {
  llvm::erase(temporaries, array.buffer);
  ReleaseOp::create(b, array.buffer);
}

void Batch::forEach(const Extents &shape,
                    function_ref<void(ValueRange)> buildBody) {
  Extents loops = shape;
  if (!isFused)
    loops.insert(loops.begin(), count);
  buildNest(b, b.getLoc(), loops, /*inits=*/{},
            [&](ValueRange point, ValueRange) {
              if (!isFused)
                member = point.front();
              buildBody(point.take_back(shape.size()));
            });
}

Array Batch::map(const Extents &shape, Type type,
                 function_ref<Scalar(ValueRange)> buildElement) {
  Array array = allocate(shape, type);
  forEach(shape,
          [&](ValueRange point) { store(array, point, buildElement(point)); });
  return array;
}

Scalar Batch::reduce(arith::AtomicRMWKind kind, const Extents &shape,
                     Scalar start, function_ref<Scalar(ValueRange)> buildTerm) {
  assert(isFused && "only a team has a scalar for each member");
  Array total = allocate({}, start.getType(), start);
  forEach(shape,
          [&](ValueRange point) { store(total, {}, buildTerm(point), kind); });
  Scalar result = load(total, {});
  release(total);
  return result;
}

SmallVector<Value>
Batch::loop(OpFoldResult end, ValueRange inits,
            function_ref<SmallVector<Value>(Index, ValueRange)> buildBody) {
  Value first = b.index(0).getValue(), step = b.index(1).getValue();
  return scf::ForOp::create(
             b, first, b.index(end).getValue(), step, inits,
             [&](OpBuilder &, Location, Value index, ValueRange carried) {
               scf::YieldOp::create(b, buildBody(b.index(index), carried));
             })
      .getResults();
}

void Batch::loop(OpFoldResult end, function_ref<void(Value)> buildBody) {
  loop(end, {}, [&](Index index, ValueRange) {
    buildBody(index.getValue());
    return SmallVector<Value>();
  });
}

SmallVector<Value> Batch::getIndices(const Array &array, ValueRange point) {
  SmallVector<Value> indices(point);
  if (array.isTransposed)
    std::swap(indices[0], indices[1]);
  if (array.isLocal)
    return indices;
  Value position = member;
  if (array.members)
    position = Scalar(b, memref::LoadOp::create(b, array.members, member))
                   .to(b.getIndexType());
  indices.insert(indices.begin(), position);
  return indices;
}

Scalar Batch::load(const Array &array, ValueRange point) {
  return {b, memref::LoadOp::create(b, array.buffer, getIndices(array, point))};
}

void Batch::store(const Array &array, ValueRange point, Value value,
                  arith::AtomicRMWKind kind) {
  StoreOp::create(b, kind, value, array.buffer, getIndices(array, point));
}
