//===- PatternSweep.cpp - Tracing columns through tangents ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PatternSweep.h"

#include "Precision.h"
#include "Sets.h"
#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Structured.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Companions
//===----------------------------------------------------------------------===//

Sizes PatternSweep::getExtents(Value x) {
  if (isAggregate(x.getType()))
    return extentsOf({builder, getPayload(builder, x)});
  return llvm::map_to_vector(extents.get(x), [&](Extent extent) {
    return extents.build(builder, extent);
  });
}

Value PatternSweep::spread(Val sets, Value x) {
  Val all = broadcastTo(sets, getExtents(x));
  if (isa<SequenceType>(x.getType()))
    return TensorToSeqOp::create(builder, all);
  return isSparse(x) ? withPayload(builder, x, all) : all.getValue();
}

Val PatternSweep::get(Value x) {
  Value sets = has(x) ? companions[x] : spread(sets::none(builder, {}), x);
  return {builder, castTo(builder, sets, getCompanionTypes(x).front())};
}

Val PatternSweep::getStored(Value x) {
  Val sets = get(x);
  return isAggregate(x.getType()) ? sets.wrap(getPayload(builder, sets))
                                  : asTensor(sets);
}

void PatternSweep::set(Value x, Value sets) {
  companions[x] = castTo(builder, sets, getCompanionTypes(x).front());
}

SmallVector<Type, 2> PatternSweep::getCompanionTypes(Value carried) {
  return {withElementType(carried.getType(), builder.getI64Type())};
}

SmallVector<Value, 2> PatternSweep::buildCompanions(Value value, Value) {
  return {get(value)};
}

void PatternSweep::setCompanions(Value carried, ValueRange sets) {
  companions[carried] = sets.front();
}

void PatternSweep::rename(Value old, Value replacement) {
  CompanionSweep::rename(old, replacement);
  if (data.erase(old))
    data.insert(replacement);
}

Val PatternSweep::uniteInputs(Operation *op, Value except) {
  Val all = sets::none(builder, {});
  for (Value input : getInputs(op))
    if (has(input) && input != except)
      all = sets::uniteAt(all, sets::none(builder, {}), getStored(input));
  return all;
}

//===----------------------------------------------------------------------===//
// Ops
//===----------------------------------------------------------------------===//

Val PatternSweep::traceMove(Operation *op) {
  SetVector<Value> inputs = getInputs(op);
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) -> Value {
    return isDifferentiable(x.getType()) && inputs.contains(x) ? get(x) : x;
  });
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(getCompanionTypes(op->getResult(0)).front());
  return {builder, copy->getResult(0)};
}

/// Traces an op that reads or writes at positions that data picks.
Val PatternSweep::tracePicked(Operation *op) {
  Value result = op->getResult(0);
  auto buildFirsts = [&](Value indices) {
    return sets::none(builder, getExtents(indices));
  };
  if (auto read = dyn_cast<GatherOp>(op))
    return gather(sets::uniteAlong(get(read.getX()), read.getAxis()),
                  buildFirsts(read.getIndices()), read.getAxis());
  if (auto read = dyn_cast<TakeAlongAxisOp>(op))
    return {builder,
            TakeAlongAxisOp::create(
                builder, sets::uniteAlong(get(read.getX()), read.getAxis()),
                buildFirsts(read.getIndices()), read.getAxis())};
  Value dest;
  if (isa<AddAlongAxisOp, IndexAddOp, ScatterNdOp>(op))
    dest = op->getOperand(0);
  else if (auto update = dyn_cast<DestinationStyleOpInterface>(op))
    dest = update.getDpsInits().front();
  if (!dest)
    return {builder, spread(uniteInputs(op), result)};
  // The destination may also be what is written.
  Val written = uniteInputs(
      op, llvm::count(op->getOperands(), dest) == 1 ? dest : nullptr);
  if (auto add = dyn_cast<AddAlongAxisOp>(op);
      add && llvm::all_of(llvm::seq(getRank(dest)), [&](int64_t axis) {
        return axis == normalizeAxis(add.getAxis(), getRank(dest)) ||
               extents.areEqual(extents.get(dest)[axis],
                                extents.get(add.getUpdates())[axis]);
      }))
    written = sets::uniteAlong(get(add.getUpdates()), add.getAxis());
  return sets::unite(get(dest), broadcastTo(written, getExtents(result)));
}

Val PatternSweep::traceElementwise(Operation *op) {
  Value result = op->getResult(0);
  auto read = [&](Value x) {
    return Val(builder, spread(getStored(x), result));
  };
  if (isa<SelectOp>(op) && !data.contains(op->getOperand(0)))
    return select({builder, op->getOperand(0)}, read(op->getOperand(1)),
                  read(op->getOperand(2)));
  Val all;
  for (Value input : getInputs(op))
    if (has(input))
      all = sets::unite(all, read(input));
  // The zeros of a constant factor, such as a mask, are part of the structure.
  if (isa<MulNoNanOp, MulOp, arith::MulFOp>(op))
    for (Value factor : op->getOperands())
      if (!data.contains(factor) && isElementType(getElementTypeOrSelf(factor)))
        all = select(ne(asTensor({builder, factor}), 0), all, 0);
  return all;
}

Val PatternSweep::traceMatmul(Operation *op, bool adjointA, bool adjointB) {
  Value result = op->getResult(0);
  Val all;
  for (bool isLeft : {true, false}) {
    Value own = op->getOperand(!isLeft), other = op->getOperand(isLeft);
    if (!has(own))
      continue;
    Val sets = get(own), matrix(builder, other);
    if (isLeft ? adjointA : adjointB)
      sets = transpose(sets);
    int64_t inner = isLeft || sets.getRank() == 1 ? -1 : -2;
    auto traceFull = [&] {
      Val united = sets::uniteAlong(sets, inner);
      return matrix.getRank() == 1           ? squeeze(united, inner)
             : !isLeft || sets.getRank() > 1 ? united
                                             : squeeze(united, 0);
    };
    Val product;
    if (isa<MatmulToShapeOp>(op)) {
      Val united = traceFull(),
          whole = united + sets::none(builder, getExtents(result));
      product = sets::uniteTo(whole, getExtents(result));
    } else if (data.contains(other) || matrix.getRank() != 2) {
      product = broadcastTo(traceFull(), getExtents(result));
    } else {
      // The zeros of a constant matrix are part of the structure.
      Val mask = ne(isLeft != (isLeft ? adjointB : adjointA) ? transpose(matrix)
                                                             : matrix,
                    0);
      product = branch(
          autodiff::all(mask), getCompanionTypes(result).front(),
          [&] { return broadcastTo(traceFull(), getExtents(result)); },
          [&] {
            Val places = findTrue(flatten(mask)),
                width = toInteger(builder, extentOf(mask, 1)),
                rows = places / width;
            return moveAxis(sets::multiply(rows, places - rows * width,
                                           extentOf(mask, 0),
                                           moveAxis(sets, inner, 0)),
                            0, inner);
          });
    }
    all = sets::unite(all, product);
  }
  return all;
}

Val PatternSweep::traceSparseMatmul(SparseMatmulOp op) {
  Val places(builder, SparseCoordinatesOp::create(builder, op.getA()));
  Val rows = column(places, op.getAdjointA()), all;
  Sizes shape = getExtents(op);
  Index numRows(builder, shape.front());
  if (has(op.getB())) {
    Val b = get(op.getB());
    all = sets::multiply(rows, column(places, !op.getAdjointA()), numRows,
                         op.getAdjointB() ? transpose(b) : b);
  }
  if (!has(op.getA()))
    return all;
  Val united =
      sets::uniteAt(sets::none(builder, {numRows}), rows, getStored(op.getA()));
  return sets::unite(
      all,
      broadcastTo(shape.size() == 2 ? expandDims(united, 1) : united, shape));
}

Val PatternSweep::traceSddmm(SddmmOp op) {
  Val all;
  for (auto [factor, isAdjoint, inner] :
       {std::tuple(op.getA(), op.getAdjointA(), 1),
        std::tuple(op.getB(), op.getAdjointB(), 0)}) {
    if (!has(factor))
      continue;
    Val lines = sets::uniteAlong(
        isAdjoint ? transpose(get(factor)) : get(factor), inner);
    Value sampled = SparseSampleOp::create(builder, op.getLike(), lines);
    all = sets::unite(all, lines.wrap(getPayload(builder, sampled)));
  }
  return all.wrap(withPayload(builder, op.getLike(), all));
}

/// Traces an op on matrices, which keeps the members of a batch apart. If only
/// the right-hand side of a solve has sets, it keeps the columns apart too.
Val PatternSweep::traceMatrices(Operation *op) {
  bool isSolve = isa<SolveOp, TriangularSolveOp, TridiagonalSolveOp>(op);
  Value last = op->getOperands().back();
  if (llvm::any_of(op->getOperands().drop_back(),
                   [&](Value x) { return has(x); }))
    return {};
  if (auto solve = dyn_cast<TriangularSolveOp>(op))
    return broadcastTo(
        sets::scan(get(last), -2, /*exclusive=*/false,
                   /*reverse=*/solve.getLower() == solve.getAdjoint()),
        getExtents(op->getResult(0)));
  return broadcastTo(isSolve ? sets::uniteAlong(get(last), -2)
                             : sets::uniteAlong(get(last), {-2, -1}),
                     getExtents(op->getResult(0)));
}

Val PatternSweep::traceKnown(Operation *op) {
  Value result = op->getResult(0);
  bool isPicked = llvm::any_of(op->getOperands(), [&](Value x) {
    return data.contains(x) && !isDifferentiable(x.getType());
  });
  if (auto pick = dyn_cast<arith::SelectOp>(op))
    return isPicked && !isAggregate(result.getType()) &&
                   extents.areEqual(extents.get(pick.getTrueValue()),
                                    extents.get(pick.getFalseValue()))
               ? traceElementwise(op)
               : traceMove(op);
  if (op->hasTrait<BroadcastingElementwise>() ||
      op->hasTrait<OpTrait::Elementwise>() || isa<AssignOp>(op))
    return traceElementwise(op);
  auto linear = dyn_cast<LinearOpInterface>(op);
  if (linear && isPicked)
    return tracePicked(op);
  if (linear && linear.getLinearity() == Linear::Moves)
    return traceMove(op);

  auto getPositions = [&] {
    return sets::positions(builder, getExtents(result));
  };
  return TypeSwitch<Operation *, Val>(op)
      .Case<ReduceMeanOp, ReduceSumOp>([&](auto sum) {
        return reshape(sets::uniteAlong(get(sum.getX()), sum.getReducedAxes()),
                       getExtents(result));
      })
      .Case([&](SumToShapeOp sum) {
        return sets::uniteTo(get(sum.getX()), getExtents(result));
      })
      .Case([&](SparseSumToShapeOp sum) {
        Value targets =
            SparseSampleOp::create(builder, sum.getA(), getPositions());
        return sets::uniteAt(sets::none(builder, getExtents(result)),
                             {builder, getPayload(builder, targets)},
                             getStored(sum.getA()));
      })
      .Case([&](IndexAddOp add) {
        return sets::uniteAt(
            get(add.getX()),
            gather(getPositions(), {builder, add.getIndices()}, add.getAxis()),
            get(add.getUpdates()));
      })
      .Case([&](AddAlongAxisOp add) {
        Value targets = TakeAlongAxisOp::create(
            builder, getPositions(), add.getIndices(), add.getAxis());
        return sets::uniteAt(get(add.getX()), {builder, targets},
                             get(add.getUpdates()));
      })
      .Case([&](CumsumOp sum) {
        return sets::scan(get(sum.getX()), sum.getAxis(), sum.getExclusive(),
                          sum.getReverse());
      })
      .Case([&](LinearScanOp scan) {
        return sets::scan(sets::unite(get(scan.getA()), get(scan.getB())),
                          scan.getAxis(),
                          /*exclusive=*/false, scan.getReverse());
      })
      .Case<FftOp, IfftOp, IrfftOp, RfftOp>([&](auto transform) {
        auto axes =
            llvm::to_vector(llvm::seq<int64_t>(-transform.getSignalNdim(), 0));
        return broadcastTo(sets::uniteAlong(get(transform.getX()), axes),
                           getExtents(result));
      })
      .template Case<MatmulOp, MatmulToShapeOp>([&](auto product) {
        return traceMatmul(op, product.getAdjointA(), product.getAdjointB());
      })
      .Case([&](SparseMatmulOp product) { return traceSparseMatmul(product); })
      .Case([&](SddmmOp product) { return traceSddmm(product); })
      .template Case<CholeskyCotangentOp, SolveOp, TriangularSolveOp,
                     TridiagonalSolveOp>(
          [&](Operation *) { return traceMatrices(op); })
      .Default(Val());
}

bool PatternSweep::takes(linalg::LinalgOp op, const Activity &activity) {
  return !op.hasIndexSemantics() && activity.getActiveCaptures(op).empty() &&
         llvm::all_of(op->getOperandTypes(), isDifferentiable) &&
         llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
           return op.getMatchingIndexingMap(&init).isProjectedPermutation();
         });
}

/// Each operand's sets are first united along the loops that the output lacks,
/// so a contraction costs no more than its operands.
void PatternSweep::traceStructured(linalg::LinalgOp op) {
  Sizes loops = getLoopExtents(op, [&](Value operand, unsigned axis) {
    return extents.build(builder, extents.get(operand)[axis]);
  });
  for (OpResult result : op->getResults()) {
    if (!active.contains(result))
      continue;
    OpOperand &init = *op.getDpsInitOperand(result.getResultNumber());
    AffineMap map = op.getMatchingIndexingMap(&init);
    auto outer =
        llvm::map_to_vector(llvm::seq(map.getNumResults()),
                            [&](unsigned i) { return map.getDimPosition(i); });
    BodySlice slice(op, result.getResultNumber(), /*keepEffects=*/false);
    Val all =
        has(init.get()) && !isBijective(op, init) ? get(init.get()) : Val();
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      if (!has(operand->get()) || !slice.reads(*operand))
        continue;
      Value own = get(operand->get());
      GenericBuilder generic(builder, loops);
      Value element = generic.read(own, op.getMatchingIndexingMap(operand));
      llvm::SmallBitVector used = generic.getLoopsOf(element);
      auto order = llvm::filter_to_vector(
          outer, [&](unsigned loop) { return used.test(loop); });
      Sizes shape = llvm::map_to_vector(outer, [&](unsigned loop) {
        return used.test(loop) ? loops[loop] : builder.getIndexAttr(1);
      });
      size_t numKept = order.size();
      for (unsigned loop : used.set_bits())
        if (!llvm::is_contained(outer, loop))
          order.push_back(loop);
      Val sets(builder, used.none() ? asTensor({builder, own}).getValue()
                                    : generic.buildMap(element, order));
      if (used.none() && sets.getRank() != 0)
        sets = sets::uniteTo(sets, {});
      if (order.size() != numKept)
        sets = sets::uniteAlong(
            sets, llvm::to_vector(llvm::seq<int64_t>(numKept, order.size())));
      all = sets::unite(all,
                        broadcastTo(reshape(sets, shape), getExtents(result)));
    }
    if (all)
      set(result, all);
  }
}

LogicalResult PatternSweep::visit(Operation *op) {
  extents.visit(op);
  if (llvm::none_of(getInputs(op), [&](Value x) { return has(x); }))
    return success();
  for (Value result : op->getResults())
    if (isa<DifferentiableTypeInterface>(result.getType()))
      return op->emitOpError("gives a value of type ")
             << result.getType()
             << ", in which no sparsity pattern can be traced; "
             << "ask for a dense Jacobian";
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return traceStructured(structured), success();
  if (Val sets = op->getNumResults() == 1 ? traceKnown(op) : Val())
    return set(op->getResult(0), sets), success();

  emitRemark(op->getLoc())
      << "the sparsity pattern assumes that each element that '"
      << op->getName() << "' gives depends on each that it takes";
  Val all = uniteInputs(op);
  for (Value result : op->getResults())
    if (active.contains(result))
      set(result, spread(all, result));
  return success();
}

FailureOr<Value> PatternSweep::run(Block &block, Value seed) {
  builder.setInsertionPointToStart(&block);
  set(seed, sets::positions(builder, getExtents(seed)) + 1);
  if (failed(sweep(block)))
    return failure();
  return flatten(get(block.back().getOperand(0))).getValue();
}
