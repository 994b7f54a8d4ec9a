//===- ComplexParts.cpp - Complex numbers as pairs of reals ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ComplexParts.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Scalar.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static bool isComplex(Type type) { return isa<ComplexType>(type); }

static bool touchesComplex(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isComplex) ||
         llvm::any_of(op->getResultTypes(), isComplex);
}

static bool canSplit(Operation *op) {
  if (std::optional<Access> access = Access::get(op))
    return access->getIndices().size() == 1 &&
           cast<MemRefType>(access->getType()).getLayout().isIdentity() &&
           (!access->getStore() ||
            access->getStore().getKind() != arith::AtomicRMWKind::mulf);
  return isa<arith::SelectOp, complex::AddOp, complex::ConjOp,
             complex::CreateOp, complex::ImOp, complex::MulOp, complex::NegOp,
             complex::ReOp, complex::SubOp, scf::IfOp, scf::YieldOp>(op);
}

namespace {
class PartsBuilder {
public:
  explicit PartsBuilder(NestOp nest) : nest(nest), b(nest.getLoc(), nest) {}

  /// Builds the real ops for `op`, which stays until its users are gone.
  void split(Operation *op);

private:
  using Parts = std::array<Scalar, 2>;

  Parts get(Value value);
  /// The buffer of `access` as reals, and the index of a part in that.
  std::pair<Value, Value> locate(Access access, int64_t part);
  Scalar buildPart(Operation *op, int64_t part);
  void split(scf::IfOp op);

  NestOp nest;
  ScalarBuilder b;
  DenseMap<Value, std::array<Value, 2>> parts;
  DenseMap<Value, Value> views;
};
} // namespace

PartsBuilder::Parts PartsBuilder::get(Value value) {
  auto [entry, isNew] = parts.try_emplace(value);
  if (isNew) {
    ImplicitLocOpBuilder outside(nest.getLoc(), nest);
    entry->second = {outside.createOrFold<complex::ReOp>(value),
                     outside.createOrFold<complex::ImOp>(value)};
  }
  return {Scalar(b, entry->second[0]), Scalar(b, entry->second[1])};
}

std::pair<Value, Value> PartsBuilder::locate(Access access, int64_t part) {
  Value &view = views[access.getBase()];
  if (!view) {
    ImplicitLocOpBuilder outside(nest.getLoc(), nest);
    Index count(outside, getExtent(outside, access.getBase(), 0));
    view = buildView(
        outside, nest.getLoc(), access.getBase(), (count * 2).getFoldResult(),
        cast<ComplexType>(access.getType().getElementType()).getElementType());
  }
  return {view, (Index(b, access.getIndices()[0]) * 2 + part).getValue()};
}

Scalar PartsBuilder::buildPart(Operation *op, int64_t part) {
  auto operand = [&](unsigned i) { return get(op->getOperand(i)); };
  return TypeSwitch<Operation *, Scalar>(op)
      .Case([&](memref::LoadOp) {
        auto [view, index] = locate(*Access::get(op), part);
        return Scalar(b, memref::LoadOp::create(b, view, index));
      })
      .Case([&](arith::SelectOp choice) {
        return select({b, choice.getCondition()}, operand(1)[part],
                      operand(2)[part]);
      })
      .Case([&](complex::CreateOp) { return Scalar(b, op->getOperand(part)); })
      .Case([&](complex::AddOp) { return operand(0)[part] + operand(1)[part]; })
      .Case([&](complex::SubOp) { return operand(0)[part] - operand(1)[part]; })
      .Case([&](complex::NegOp) { return -operand(0)[part]; })
      .Case([&](complex::ConjOp) {
        return part ? -operand(0)[1] : operand(0)[0];
      })
      .Case([&](complex::MulOp) {
        Parts x = operand(0), y = operand(1);
        Scalar first = x[part] * y[0], second = x[!part] * y[1];
        return part ? first + second : first - second;
      })
      .DefaultUnreachable("`canSplit` allows no other op");
}

void PartsBuilder::split(scf::IfOp op) {
  auto made =
      scf::IfOp::create(b, op.thenYield().getOperandTypes(), op.getCondition(),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  made.getThenRegion().takeBody(op.getThenRegion());
  made.getElseRegion().takeBody(op.getElseRegion());
  auto next = made.getResults().begin();
  for (Value result : op.getResults()) {
    if (isComplex(result.getType()))
      parts[result] = {*next++, *next++};
    else
      result.replaceAllUsesWith(*next++);
  }
}

void PartsBuilder::split(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return split(branch);
  if (isa<scf::YieldOp>(op)) {
    SmallVector<Value> reals;
    for (Value value : op->getOperands())
      if (isComplex(value.getType()))
        llvm::append_range(reals, get(value));
      else
        reals.push_back(value);
    return op->setOperands(reals);
  }
  if (isa<complex::ReOp, complex::ImOp>(op))
    return op->getResult(0).replaceAllUsesWith(
        get(op->getOperand(0))[isa<complex::ImOp>(op)]);
  if (auto store = dyn_cast<StoreOp>(op)) {
    for (auto [part, value] : llvm::enumerate(get(store.getValue()))) {
      auto [view, index] = locate(*Access::get(op), int64_t(part));
      StoreOp::create(b, store.getKind(), value, view, index);
    }
    return;
  }
  Value re = buildPart(op, 0), im = buildPart(op, 1);
  parts[op->getResult(0)] = {re, im};
}

/// Replaces each complex division in `leaf` by the formula that it would get as
/// scalar code, which guards against overflow.
static void expandDivisions(NestOp leaf) {
  SmallVector<Operation *> divisions;
  leaf.walk([&](complex::DivOp op) { divisions.push_back(op); });
  if (divisions.empty())
    return;
  ConversionTarget target(*leaf.getContext());
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isa<complex::DivOp>(op); });
  RewritePatternSet patterns(leaf.getContext());
  populateComplexToStandardConversionPatterns(patterns);
  // A division that stays only keeps the nest scalar.
  std::ignore = applyPartialConversion(divisions, target, std::move(patterns));
}

void kernel::splitComplexNumbers(NestOp leaf) {
  if (!leaf.getNumLoops() || !leaf.getOrdered().empty() || !isSimple(leaf))
    return;
  expandDivisions(leaf);
  SmallVector<Operation *> ops;
  leaf.getBody()->walk([&](Operation *op) {
    if (touchesComplex(op))
      ops.push_back(op);
  });
  if (!llvm::all_of(ops, canSplit))
    return;
  PartsBuilder builder(leaf);
  for (Operation *op : ops)
    builder.split(op);
  for (Operation *op : llvm::reverse(ops))
    if (!isa<scf::YieldOp>(op))
      op->erase();
}
