//===- Tridiagonal.cpp - Tridiagonal solves on the device -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One thread eliminates each column of each system, with partial pivoting.
//
//===----------------------------------------------------------------------===//

#include "Batch.h"
#include "Launches.h"
#include "autodiff/Kernel/Math/Rotations.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::functions;
using namespace mlir::autodiff::kernel;

namespace {
/// A row has its entry on the diagonal, two after that, and its right side.
enum : uint8_t { First, Second, Third, Right, RowLength };
using Row = SmallVector<Value>;
} // namespace

static void solveColumn(Batch &batch, ArrayRef<Array> given, const Array &out,
                        Value column) {
  ScalarBuilder &b = batch.b;
  const Array &upper = given[0], &main = given[1], &lower = given[2],
              &right = given[3];
  Index n = b.index(out.shape[0]);
  Type type = out.getElementType();
  Scalar zero(b, type, 0);
  auto loadUpper = [&](Index i) {
    return select({b, (i + 1).ge(n)}, 0, batch.load(upper, i.getValue()));
  };
  Array rows = batch.allocate({n, b.index(RowLength)}, type);
  auto store = [&](Index i, ValueRange row) {
    for (auto [place, entry] : llvm::enumerate(row))
      batch.store(rows, {i.getValue(), b.index(int64_t(place)).getValue()},
                  entry);
  };

  Value top = b.index(0).getValue();
  Row first = {batch.load(main, top), loadUpper(b.index(0)), zero,
               batch.load(right, {top, column})};
  Row last = batch.loop(n - 1, first, [&](Index i, ValueRange current) -> Row {
    Value below = (i + 1).getValue();
    Row next = {batch.load(lower, below), batch.load(main, below),
                loadUpper(i + 1), batch.load(right, {below, column})};
    Scalar size = getPivotSize({b, next[First]}),
           swaps = size > getPivotSize({b, current[First]});
    Row pivot;
    for (auto [own, other] : llvm::zip_equal(current, next)) {
      pivot.push_back(select(swaps, Scalar(b, other), {b, own}));
      other = select(swaps, Scalar(b, own), {b, other});
    }
    store(i, pivot);
    Scalar factor = Scalar(b, next[First]) / Scalar(b, pivot[First]);
    auto eliminate = [&](int place) {
      return Scalar(b, next[place]) - factor * Scalar(b, pivot[place]);
    };
    return {eliminate(Second), eliminate(Third), zero, eliminate(Right)};
  });
  store(n - 1, last);

  // The state is the two unknowns after the row, and whether a pivot was 0.
  auto load = [&](Index i, int place) {
    return batch.load(rows, {i.getValue(), b.index(place).getValue()});
  };
  Row start = {zero, zero, Scalar(b, b.getI1Type(), 0)};
  Row end = batch.loop(n, start, [&](Index done, ValueRange state) -> Row {
    Index i = n - 1 - done;
    Scalar rest = load(i, Right);
    for (int place : {Second, Third})
      rest = rest - load(i, place) * Scalar(b, state[place - Second]);
    Scalar pivot = load(i, First), x = rest / pivot;
    batch.store(rows, {i.getValue(), b.index(Right).getValue()}, x);
    return {x, state[0], (getPivotSize(pivot) == 0) | Scalar(b, state[2])};
  });
  batch.loop(n, [&](Value i) {
    batch.store(out, {i, column},
                replaceByNaN({b, end[2]}, load(b.index(i), Right)));
  });
}

bool kernel::offerTridiagonalSolve(LibraryOp op) {
  // The host is faster at a few long systems, even with the copies.
  constexpr int64_t kMostLoneRows = 512, kEnoughColumns = 32;
  ScalarBuilder b(op.getLoc(), op);
  ValueRange inputs = op.getInputs();
  Index count = b.index(inputs[5]), n = b.index(inputs[6]),
        k = b.index(inputs[7]);
  SmallVector<Array> given;
  for (Value diagonal : inputs.slice(1, 3))
    given.push_back(viewBatch(b, diagonal, count, {n}));
  given.push_back(viewBatch(b, inputs[4], count, {n, k}));
  Array out = viewBatch(b, op.getOutputs()[0], count, {n, k});
  Value suits = b.createOrFold<arith::OrIOp>(n.le(kMostLoneRows),
                                             (count * k).ge(kEnoughColumns));
  return replaceWhere(b, op, suits, [&] {
    buildNest(b, b.getLoc(), {count.where(n.gt(0), 0), k}, /*inits=*/{},
              [&](ValueRange point, ValueRange) {
                Batch batch(b, count, point[0]);
                solveColumn(batch, given, out, point[1]);
              });
  });
}
