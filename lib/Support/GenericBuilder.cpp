//===- GenericBuilder.cpp - Builds linalg.generic lazily ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/GenericBuilder.h"

#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

GenericBuilder::GenericBuilder(ImplicitLocOpBuilder &builder,
                               ArrayRef<OpFoldResult> extents)
    : builder(builder), extents(extents),
      draftBuilder(builder.getLoc(), builder.getContext()) {
  // The draft is placed in the function, so that its calls and captures
  // resolve. It has its own builder, so that the listener of `builder` is not
  // notified.
  draftBuilder.restoreInsertionPoint(builder.saveInsertionPoint());
  auto holder = scf::ExecuteRegionOp::create(draftBuilder, TypeRange());
  draft = draftBuilder.createBlock(&holder.getRegion());
}

GenericBuilder::~GenericBuilder() { draft->getParentOp()->erase(); }

bool GenericBuilder::hasExtent(unsigned loop, OpFoldResult extent) const {
  auto getDim = [](OpFoldResult size) {
    auto value = dyn_cast<Value>(size);
    return value ? value.getDefiningOp<tensor::DimOp>() : nullptr;
  };
  tensor::DimOp own = getDim(extents[loop]), other = getDim(extent);
  if (!own || !other)
    return isEqualConstantIntOrValue(extents[loop], extent);
  return own.getSource() == other.getSource() &&
         isEqualConstantIntOrValue(own.getIndex(), other.getIndex());
}

AffineMap GenericBuilder::getMap(ArrayRef<unsigned> loops) const {
  return AffineMap::getMultiDimMapWithTargets(extents.size(), loops,
                                              builder.getContext());
}

AffineMap GenericBuilder::getIdentityMap() const {
  return builder.getMultiDimIdentityMap(extents.size());
}

Value GenericBuilder::read(Value operand, AffineMap map) {
  reads.emplace_back(operand, map);
  return draft->addArgument(getElementTypeOrSelf(operand), builder.getLoc());
}

Value GenericBuilder::getIndex(unsigned loop) {
  return linalg::IndexOp::create(draftBuilder, loop);
}

SmallVector<Value> GenericBuilder::getIndices() {
  return llvm::map_to_vector(llvm::seq<unsigned>(extents.size()),
                             [&](unsigned loop) { return getIndex(loop); });
}

IRMapping GenericBuilder::readOperands(linalg::LinalgOp op) {
  IRMapping mapping;
  for (auto [argument, operand, map] :
       llvm::zip_equal(op.getBlock()->getArguments(), op->getOperands(),
                       op.getIndexingMapsArray()))
    mapping.map(argument, read(operand, map));
  return mapping;
}

llvm::SmallBitVector GenericBuilder::getLoopsOf(Value value) const {
  Producers producers(*draft, value);
  llvm::SmallBitVector loops(extents.size());
  for (auto [argument, read] : llvm::zip_equal(draft->getArguments(), reads))
    if (producers.values.contains(argument))
      loops |= getUnusedDimsBitVector(read.second).flip();
  for (auto index : draft->getOps<linalg::IndexOp>())
    if (producers.ops.contains(index))
      loops.set(index.getDim());
  return loops;
}

ResultRange GenericBuilder::build(ArrayRef<Output> outputs,
                                  const llvm::SmallBitVector &droppedLoops) {
  llvm::SmallBitVector dropped = droppedLoops;
  dropped.resize(extents.size());
  Producers producers(
      *draft,
      llvm::map_to_vector(outputs,
                          [](const Output &output) { return output.value; }),
      {}, required);

  SmallVector<Value> arguments, inputs, inits;
  SmallVector<AffineMap> maps, outputMaps;
  for (auto [argument, read] : llvm::zip_equal(draft->getArguments(), reads)) {
    if (!producers.values.contains(argument))
      continue;
    arguments.push_back(argument);
    inputs.push_back(read.first);
    maps.push_back(read.second);
  }
  llvm::SmallBitVector parallel(extents.size(), true);
  for (const Output &output : outputs) {
    inits.push_back(output.init);
    outputMaps.push_back(output.map);
    parallel &= getDeterminedLoops(output.map);
  }

  SmallVector<utils::IteratorType> iterators;
  SmallVector<unsigned> renumbered, unbounded;
  SmallVector<OpFoldResult> window;
  for (unsigned loop : llvm::seq(extents.size())) {
    renumbered.push_back(iterators.size());
    if (dropped.test(loop))
      continue;
    iterators.push_back(parallel.test(loop) ? utils::IteratorType::parallel
                                            : utils::IteratorType::reduction);
    auto bounds = [&](AffineMap map) {
      return map.getResultPosition(builder.getAffineDimExpr(loop)).has_value();
    };
    if (llvm::none_of(maps, bounds) && llvm::none_of(outputMaps, bounds)) {
      unbounded.push_back(loop);
      window.push_back(extents[loop]);
    }
  }
  if (!unbounded.empty()) {
    inputs.push_back(
        tensor::EmptyOp::create(builder, window, builder.getI1Type()));
    maps.push_back(getMap(unbounded));
  }
  maps.append(outputMaps);
  for (AffineMap &map : maps)
    map = compressDims(map, dropped);

  auto buildBody = [&](OpBuilder &body, Location loc, ValueRange elements) {
    IRMapping mapping;
    mapping.map(arguments, elements);
    for (Operation &op : *draft) {
      if (!producers.ops.contains(&op))
        continue;
      if (auto index = dyn_cast<linalg::IndexOp>(body.clone(op, mapping)))
        index.setDim(renumbered[index.getDim()]);
    }
    SmallVector<Value> yielded;
    for (auto [output, old] :
         llvm::zip_equal(outputs, elements.take_back(outputs.size())))
      yielded.push_back(buildCombine(body, loc, output.kind, old,
                                     mapping.lookupOrDefault(output.value)));
    linalg::YieldOp::create(body, loc, yielded);
  };
  return linalg::GenericOp::create(builder, ValueRange(inits).getTypes(),
                                   inputs, inits, maps, iterators, buildBody)
      .getResults();
}

Value GenericBuilder::buildMap(Value value, ArrayRef<unsigned> loops) {
  llvm::SmallBitVector dropped(extents.size(), true);
  SmallVector<OpFoldResult> shape;
  for (unsigned loop : loops) {
    dropped.reset(loop);
    shape.push_back(extents[loop]);
  }
  Value init = tensor::EmptyOp::create(builder, shape, value.getType());
  return build(Output{value, init, getMap(loops)}, dropped).front();
}

Value GenericBuilder::buildMap(Value value) {
  return buildMap(value, llvm::to_vector(llvm::seq<unsigned>(extents.size())));
}

std::pair<Value, AffineMap> GenericBuilder::tabulate(Value value) {
  if (auto argument = dyn_cast<BlockArgument>(value);
      argument && argument.getOwner() == draft &&
      isa<TensorType>(reads[argument.getArgNumber()].first.getType()))
    return reads[argument.getArgNumber()];
  llvm::SmallBitVector used = getLoopsOf(value);
  SmallVector<unsigned> loops(used.set_bits());
  return {buildMap(value, loops), getMap(loops)};
}

Value GenericBuilder::buildTotal(Value value) {
  Location loc = builder.getLoc();
  Value zero = buildSplat(builder, loc, {},
                          buildScalarZero(builder, loc, value.getType()));
  Value total = build({value, zero, getMap({}), arith::AtomicRMWKind::addf});
  return tensor::ExtractOp::create(builder, total, ValueRange());
}
