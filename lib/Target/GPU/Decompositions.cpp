//===- Decompositions.cpp - Eigenvalues, SVD and QR by cuSOLVER -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// cuSOLVER takes a few large matrices, and a team of threads takes each small
// one. Either gets a copy, scaled so that nothing overflows. A matrix that is
// not finite is replaced by zeros, and gives NaN.
//
//===----------------------------------------------------------------------===//

#include "Batch.h"
#include "Launches.h"
#include "Spectra.h"
#include "autodiff/Kernel/Math/Rotations.h"
#include "autodiff/Runtime/Device.h"
#include "autodiff/Target/Host/Transfers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Applies `function` to a real number, or to both parts of a complex one.
static Scalar mapParts(Scalar x, function_ref<Scalar(Scalar)> function) {
  if (!x.isComplex())
    return function(x);
  Scalar re = function(real(x));
  return makeComplex(re, function(imag(x)));
}

namespace {
/// The sizes and buffers of one routine of Runtime/Library.h, which has `count`
/// matrices of `m x n`.
struct Problem {
  LibraryOp op;
  Index count, m, n;
  /// The shorter side and the longer one.
  Index k, length;
};

/// Builds one routine in either form of a `Batch`.
class Decomposer : Problem {
public:
  /// `host` inserts before any nest of `batch`.
  Decomposer(const Problem &problem, Batch &batch, ScalarBuilder &host);

  void eigh();
  void eig();
  void svd();
  void qr();
  void qrReduce();

private:
  void findScales();
  Array allocateColumns(Index rows, Index columns);
  /// The matrices that are decomposed in place.
  Array prepare(Index rows, Index columns, ElementFn buildElement);
  Scalar loadScaled(ValueRange at);
  Scalar unscale(Scalar x);
  void call(StringRef name, const Array &work, ArrayRef<Index> sizes,
            ValueRange outputs);
  /// Triangulates the first `numSteps` columns of `r`, or more.
  Array factor(const Array &r, Index numSteps);
  /// `x`, negated if the diagonal of `r` is negative at `position`.
  Scalar turn(const Array &r, Scalar x, Value position);
  void write(unsigned result, const Extents &shape, ElementFn buildElement);

  Batch &batch;
  ScalarBuilder &b, &host;
  Type type, realType;
  bool hasVectors;
  Array a, scales, failures;
};
} // namespace

Decomposer::Decomposer(const Problem &problem, Batch &batch,
                       ScalarBuilder &host)
    : Problem(problem), batch(batch), b(batch.b), host(host),
      type(getElementTypeOrSelf(op.getInputs()[1])),
      realType(real(Scalar(b, type, 0)).getType()),
      hasVectors(!isZeroInteger(op.getInputs().back())),
      a(viewBatch(host, op.getInputs()[1], count, {m, n})) {}

void Decomposer::findScales() {
  scales = batch.allocate({}, realType, Scalar(b, realType, 0));
  batch.forEach(a.shape, [&](ValueRange at) {
    batch.store(scales, {}, functions::getLargestPart(batch.load(a, at)),
                arith::AtomicRMWKind::maximumf);
  });
}

/// cuSOLVER's matrices are in column-major order.
Array Decomposer::allocateColumns(Index rows, Index columns) {
  if (batch.isFused)
    return batch.allocate({rows, columns}, type);
  Array array = batch.allocate({columns, rows}, type);
  array.shape = {rows, columns};
  array.isTransposed = true;
  return array;
}

Array Decomposer::prepare(Index rows, Index columns, ElementFn buildElement) {
  Array work = allocateColumns(rows, columns);
  batch.forEach(work.shape, [&](ValueRange at) {
    batch.store(work, at, buildElement(at));
  });
  return work;
}

Scalar Decomposer::loadScaled(ValueRange at) {
  Scalar scale = batch.load(scales, {}), isPositive = scale > 0;
  Scalar isUsable = isPositive & isFinite(scale);
  return mapParts(batch.load(a, at), [&](Scalar part) {
    return select(~isUsable, 0, part / scale);
  });
}

Scalar Decomposer::unscale(Scalar x) {
  return mapParts(x,
                  [&](Scalar part) { return part * batch.load(scales, {}); });
}

void Decomposer::call(StringRef name, const Array &work, ArrayRef<Index> sizes,
                      ValueRange outputs) {
  SmallVector<Value> arguments = {op.getInputs()[0], work.buffer,
                                  op.getInputs()[2]};
  for (Index size : sizes)
    arguments.push_back(size.getValue());
  arguments.push_back(b.index(hasVectors).getValue());
  llvm::append_range(arguments, outputs);
  callRuntime(b, name, arguments);
}

void Decomposer::write(unsigned result, const Extents &shape,
                       ElementFn buildElement) {
  Array out = viewBatch(host, op.getOutputs()[result], count, shape);
  batch.forEach(shape, [&](ValueRange at) {
    Scalar hasFailed = scales.buffer ? ~isFinite(batch.load(scales, {}))
                                     : Scalar(b, b.getI1Type(), 0);
    if (failures.buffer)
      hasFailed = hasFailed | (batch.load(failures, {}) != 0);
    batch.store(out, at, replaceByNaN(hasFailed, buildElement(at)));
  });
}

void Decomposer::eigh() {
  findScales();
  Array work = prepare(n, n, [&](ValueRange at) {
    Scalar own = loadScaled(at);
    return mapParts(own + conj(loadScaled({at[1], at[0]})),
                    [](Scalar part) { return part * 0.5; });
  });
  Array values = batch.allocate({n}, realType);
  if (batch.isFused) {
    decomposeHermitian(batch, work, values, hasVectors);
  } else {
    failures = batch.allocate({}, b.getI32Type());
    call("autodiffRtDeviceEigh", work, n, {values.buffer, failures.buffer});
  }
  write(0, {n}, [&](ValueRange at) { return unscale(batch.load(values, at)); });
  if (hasVectors)
    write(1, {n, n}, [&](ValueRange at) { return batch.load(work, at); });
}

void Decomposer::eig() {
  findScales();
  type = getElementTypeOrSelf(op.getOutputs()[0]);
  Array given = prepare(n, n, [&](ValueRange at) {
    Scalar isUsable = isFinite(batch.load(scales, {}));
    return select(~isUsable, 0, batch.load(a, at)).to(type);
  });
  Array values = batch.allocate({n}, type),
        vectors = batch.allocate({n, n}, type);
  failures = batch.allocate({}, b.getI32Type());
  decomposeGeneral(batch, given, values, vectors, failures);
  write(0, {n}, [&](ValueRange at) { return batch.load(values, at); });
  write(1, {n, n}, [&](ValueRange at) { return batch.load(vectors, at); });
}

/// Neither method takes a wide matrix, so each gets the transpose of one.
void Decomposer::svd() {
  findScales();
  Scalar isWide(b, m.lt(n));
  Index numVectors = hasVectors ? k : b.index(0);
  auto swapIfWide = [&](ValueRange at) {
    return SmallVector<Value>{b.index(at[1]).where(isWide, at[0]).getValue(),
                              b.index(at[0]).where(isWide, at[1]).getValue()};
  };
  Array work = prepare(
      length, k, [&](ValueRange at) { return loadScaled(swapIfWide(at)); });
  Array left = allocateColumns(length, numVectors),
        right = allocateColumns(numVectors, k),
        values = batch.allocate({k}, realType);
  if (batch.isFused) {
    decomposeSingular(batch, work, left, values, right, hasVectors);
  } else {
    failures = batch.allocate({}, b.getI32Type());
    call("autodiffRtDeviceSvd", work, {length, k},
         {left.buffer, values.buffer, right.buffer, failures.buffer});
  }
  write(1, {k}, [&](ValueRange at) { return unscale(batch.load(values, at)); });
  if (!hasVectors)
    return;
  auto loadVector = [&](Scalar isLeft, Value entry, Value vector) {
    Scalar fromRight =
        batch.load(right, {vector, b.index(entry).min(k - 1).getValue()});
    return select(isLeft, batch.load(left, {entry, vector}), fromRight);
  };
  write(0, {m, k},
        [&](ValueRange at) { return loadVector(~isWide, at[0], at[1]); });
  write(2, {k, n},
        [&](ValueRange at) { return loadVector(isWide, at[1], at[0]); });
}

Array Decomposer::factor(const Array &r, Index numSteps) {
  Array q = allocateColumns(m, hasVectors ? k : b.index(0));
  if (batch.isFused)
    factorQr(batch, r, numSteps, hasVectors ? &q : nullptr);
  else
    call("autodiffRtDeviceQr", r, {m, n}, q.buffer);
  return q;
}

Scalar Decomposer::turn(const Array &r, Scalar x, Value position) {
  Scalar isNegative = real(batch.load(r, {position, position})) < 0;
  return select(isNegative, -x, x);
}

void Decomposer::qr() {
  findScales();
  Array r = prepare(m, n, [&](ValueRange at) { return loadScaled(at); }),
        q = factor(r, k);
  if (hasVectors)
    write(0, {m, k},
          [&](ValueRange at) { return turn(r, batch.load(q, at), at[1]); });
  write(1, {k, n}, [&](ValueRange at) {
    Scalar entry = unscale(turn(r, batch.load(r, at), at[0]));
    return select(batch.isBelow(at[1], at[0]), 0, entry);
  });
}

/// The matrix is not scaled, since its later columns are right-hand sides of
/// any size.
void Decomposer::qrReduce() {
  hasVectors = false;
  Index numRows = b.index(op.getInputs().back());
  Array r = prepare(m, n, [&](ValueRange at) { return batch.load(a, at); });
  factor(r, numRows);
  write(0, {numRows, n}, [&](ValueRange at) {
    return select(batch.isBelow(at[1], at[0]), 0,
                  turn(r, batch.load(r, at), at[0]));
  });
}

namespace {
struct Method {
  void (Decomposer::*build)();
  bool isSquare, hasSolver;
  /// The longest shorter side at which one team beats the host.
  int64_t maxTeamSide;
};
} // namespace

bool kernel::offerDecomposition(LibraryOp op) {
  auto method =
      llvm::StringSwitch<std::optional<Method>>(op.getCallee())
          .Case("autodiffRtEig", Method{&Decomposer::eig, true, false, 32})
          .Case("autodiffRtEigh", Method{&Decomposer::eigh, true, true, 128})
          .Case("autodiffRtQr", Method{&Decomposer::qr, false, true, 128})
          .Case("autodiffRtQrReduce",
                Method{&Decomposer::qrReduce, false, true, 128})
          .Case("autodiffRtSvd", Method{&Decomposer::svd, false, true, 128})
          .Default(std::nullopt);
  if (!method)
    return false;
  ScalarBuilder b(op.getLoc(), op);
  ValueRange inputs = op.getInputs();
  Index m = b.index(inputs[3]), n = method->isSquare ? m : b.index(inputs[4]);
  Problem problem = {op, b.index(inputs[2]), m, n, m.min(n), m.max(n)};
  Value isSmall = problem.k.le(method->maxTeamSide);
  auto build = [&](Operation *anchor, Value member) {
    ScalarBuilder host(b.getLoc(), anchor);
    Batch batch(b, problem.count, member);
    (Decomposer(problem, batch, host).*method->build)();
  };
  if (method->hasSolver && problem.length.getConstant().value_or(INT64_MAX) >=
                               AUTODIFF_MIN_SOLVER_ROWS) {
    scf::IfOp branch = buildLibraryBranch(b, [&](Value isUsable) {
      callRuntime(b, "autodiffRtDeviceHasSolvers",
                  {inputs[2], problem.length.getValue(), problem.k.getValue(),
                   isUsable});
    });
    b.setInsertionPoint(branch.thenYield());
    build(branch, /*member=*/nullptr);
    op->moveBefore(branch.elseYield());
  }
  return replaceWhere(b, op, isSmall, [&] {
    buildNest(b, b.getLoc(), problem.count.getFoldResult(), /*inits=*/{},
              [&](ValueRange member, ValueRange) {
                build(b.getBlock()->getParentOp(), member[0]);
              });
  });
}
