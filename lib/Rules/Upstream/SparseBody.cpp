//===- SparseBody.cpp - A linalg body at one point ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SparseBody.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/Rules/Tensors.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

//===----------------------------------------------------------------------===//
// Presence
//===----------------------------------------------------------------------===//

Val SparseBodyBuilder::buildBool(bool holds) {
  return {builder, arith::ConstantIntOp::create(builder, holds, 1)};
}

void SparseBodyBuilder::assume(const Presence *presence, bool holds) {
  if (!tests.try_emplace(presence, buildBool(holds)).second)
    return;
  if (presence->kind == Presence::Kind::Not)
    return assume(presence->lhs, !holds);
  if (presence->kind == (holds ? Presence::Kind::And : Presence::Kind::Or)) {
    assume(presence->lhs, holds);
    assume(presence->rhs, holds);
  }
}

Val SparseBodyBuilder::buildTest(const Presence *presence) {
  if (Value known = tests.lookup(presence))
    return {builder, known};
  Value lhs = presence->lhs ? buildTest(presence->lhs) : Value();
  Value rhs = presence->rhs ? buildTest(presence->rhs) : Value();
  Value test;
  switch (presence->kind) {
  case Presence::Kind::Always:
  case Presence::Kind::Never:
    test = buildBool(presence->kind == Presence::Kind::Always);
    break;
  case Presence::Kind::Stored:
    test = point.isStored(*presence->operand);
    break;
  case Presence::Kind::Selected:
    llvm_unreachable("a select is built before its presence is tested");
  case Presence::Kind::Not:
    test = builder.createOrFold<arith::XOrIOp>(lhs, buildBool(true));
    break;
  case Presence::Kind::And:
    test = builder.createOrFold<arith::AndIOp>(lhs, rhs);
    break;
  case Presence::Kind::Or:
    test = builder.createOrFold<arith::OrIOp>(lhs, rhs);
    break;
  }
  tests[presence] = test;
  return {builder, test};
}

Val SparseBodyBuilder::choose(Val test, Type type,
                              function_ref<Val()> buildThen,
                              function_ref<Val()> buildElse) {
  if (isTrue(test))
    return buildThen();
  if (isConstantZero(test))
    return buildElse();
  return branch(test, type, buildThen, buildElse);
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

Val SparseBodyBuilder::buildZero(Type type) {
  return {builder, buildScalarZero(builder, builder.getLoc(), type)};
}

/// What `region` yields for `arguments`, or 0 of `type` if it is empty.
Val SparseBodyBuilder::inlineRegion(Region &region, ValueRange arguments,
                                    Type type) {
  if (region.empty())
    return buildZero(type);
  point.elements.map(region.getArguments(), arguments);
  for (Operation &inner : region.front().without_terminator())
    builder.clone(inner, point.elements);
  return lookUp(region.front().getTerminator()->getOperand(0));
}

Val SparseBodyBuilder::buildSemiring(Operation *inner) {
  Type type = inner->getResult(0).getType();
  auto of = [&](unsigned region, ValueRange arguments) {
    return inlineRegion(inner->getRegion(region), arguments, type);
  };
  auto zero = [&] { return buildZero(type); };
  Val x = lookUp(inner->getOperand(0));
  Val hasX = buildTest(analysis.getAtUse(inner->getOpOperand(0)));
  if (isa<sparse_tensor::UnaryOp>(inner))
    return choose(
        hasX, type, [&] { return of(0, x.getValue()); },
        [&] { return of(1, {}); });

  if (auto select = dyn_cast<sparse_tensor::SelectOp>(inner)) {
    const Presence *selected = analysis.getSelected(select);
    if (!tests.contains(selected))
      tests[selected] = choose(
          hasX, builder.getI1Type(), [&] { return of(0, x.getValue()); },
          [&] { return buildBool(false); });
    return choose(buildTest(selected), type, [&] { return x; }, zero);
  }

  Val y = lookUp(inner->getOperand(1));
  auto both = [&] { return of(0, {x, y}); };
  auto binary = dyn_cast<sparse_tensor::BinaryOp>(inner);
  if (!binary)
    return choose(buildTest(analysis.get(inner->getResult(0))), type, both,
                  zero);
  Val hasY = buildTest(analysis.getAtUse(inner->getOpOperand(1)));
  auto left = [&] {
    return binary.getLeftIdentity() ? x : of(1, x.getValue());
  };
  auto right = [&] {
    return binary.getRightIdentity() ? y : of(2, y.getValue());
  };
  return choose(
      hasX, type, [&] { return choose(hasY, type, both, left); },
      [&] { return choose(hasY, type, right, zero); });
}

void SparseBodyBuilder::buildOrdinary(Operation *inner) {
  if (!PresenceAnalysis::needsGuard(inner) ||
      isa<ShapedType>(inner->getResult(0).getType())) {
    builder.clone(*inner, point.elements);
    return;
  }
  Value result = inner->getResult(0);
  Value guarded = choose(
      buildTest(analysis.get(result)), result.getType(),
      [&] {
        return Val(builder,
                   builder.clone(*inner, point.elements)->getResult(0));
      },
      [&] { return buildZero(result.getType()); });
  point.elements.map(result, guarded);
}

void SparseBodyBuilder::buildProducers(ValueRange roots,
                                       ArrayRef<Operation *> effects) {
  Block &body = *analysis.getOp().getBlock();
  Producers needed(body, roots, point.elements, effects);
  for (Operation &inner : body.without_terminator()) {
    if (!needed.ops.contains(&inner) || !built.insert(&inner).second)
      continue;
    if (auto index = dyn_cast<linalg::IndexOp>(inner))
      point.elements.map(index.getResult(), point.getIndex(index.getDim()));
    else if (isSemiringOp(&inner))
      point.elements.map(inner.getResult(0), buildSemiring(&inner).getValue());
    else
      buildOrdinary(&inner);
  }
}

Val SparseBodyBuilder::buildValue(Value value) {
  buildProducers(value);
  return lookUp(value);
}

Val SparseBodyBuilder::buildTerm(const OutputUpdate &update) {
  if (sparse_tensor::ReduceOp reduce = update.reduce) {
    // The region's one source is an argument, which stands for an operand.
    auto source = cast<BlockArgument>(update.reduction->getSources().front());
    Value term = buildValue(reduce->getOperand(source.getArgNumber()));
    point.elements.map(Value(source), term);
  } else {
    buildProducers(update.reduction->getSources());
  }
  return {builder, update.reduction->buildTerm(builder, point.elements)};
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

Val upstream::buildReduceIdentity(ImplicitLocOpBuilder &builder,
                                  const OutputUpdate &update) {
  sparse_tensor::ReduceOp reduce = update.reduce;
  Value identity = reduce.getIdentity();
  if (identity.getParentBlock() == reduce->getBlock())
    identity = builder.clone(*identity.getDefiningOp())->getResult(0);
  return {builder, identity};
}

Val upstream::markEntries(Val sparse) {
  ImplicitLocOpBuilder &builder = sparse.getBuilder();
  Val ones = onesLike({builder, getPayload(builder, sparse)});
  return sparse.wrap(withPayload(builder, sparse, ones));
}

Value upstream::appendInput(linalg::GenericOp op, Value tensor, AffineMap map) {
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned position = op.getNumDpsInputs();
  maps.insert(maps.begin() + position, map);
  op.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  op.getInputsMutable().append(tensor);
  return op.getBlock()->insertArgument(position, getElementTypeOrSelf(tensor),
                                       op.getLoc());
}
