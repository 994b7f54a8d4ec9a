//===- StructuredRules.cpp - Adjoints of structured ops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An adjoint has the same iteration space as its op. It reads the cotangents
// where the op wrote, and adds where the op read. So a contraction's adjoints
// are contractions, and a convolution's are its two backward passes.
//
//===----------------------------------------------------------------------===//

#include "Structured.h"
#include "UpstreamRules.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

namespace {
/// Builds the adjoints of one op.
class Adjoint {
public:
  Adjoint(linalg::LinalgOp op, Pullback &pullback)
      : op(op), pullback(pullback), b(pullback.getBuilder()),
        generic(b, getLoopExtents(op,
                                  [&](Value operand, unsigned axis) {
                                    return pullback.buildExtent(operand, axis);
                                  })),
        draft(generic.getDraft()), elements(generic.readOperands(op)) {}

  void ofGather(tensor::ExtractOp extract);
  void ofExtremum(const Extremum &extremum);
  void ofContraction(unsigned output, ArrayRef<Factor> factors);
  LogicalResult ofPointwise(const BodySlice &slice);

private:
  AffineMap getMap(OpOperand &operand) {
    return op.getMatchingIndexingMap(&operand);
  }
  /// Reads `tensor` in the draft, with the indexing map of `operand`.
  Val readAt(Value tensor, OpOperand &operand) {
    return {draft, generic.read(tensor, getMap(operand))};
  }
  Value buildEmptyLike(Value tensor, Type elementType) {
    Value empty =
        tensor::EmptyOp::create(b, buildExtents(pullback, tensor), elementType);
    return b.createOrFold<tensor::CastOp>(
        cast<ShapedType>(tensor.getType()).clone(elementType), empty);
  }
  void addAt(OpOperand &operand, Value cotangent);
  Val buildIsWritten(OpOperand &init);
  Val buildPosition(const llvm::SmallBitVector &loops);

  linalg::LinalgOp op;
  Pullback &pullback;
  ImplicitLocOpBuilder &b;
  GenericBuilder generic;
  ImplicitLocOpBuilder &draft;
  /// The values of the body, in the draft.
  IRMapping elements;
};
} // namespace

/// `cotangent`, in `f32` if its type is `f16`, whose range may not hold it.
static Val widenRange(Val cotangent) {
  return cotangent.getElementType().isF16() ? widenCotangent(cotangent)
                                            : cotangent;
}

/// Adds `cotangent`, a value of the draft, to the cotangent of the element of
/// `operand` that each point reads.
void Adjoint::addAt(OpOperand &operand, Value cotangent) {
  Value value = operand.get();
  if (!pullback.isActive(value))
    return;
  if (op.isScalar(&operand))
    return pullback.accumulate(
        value,
        convert(pullback(generic.buildTotal(cotangent)), value.getType()));
  if (Type type = getElementTypeOrSelf(value); type.isF16()) {
    Value zeros = widen(pullback.buildZeros(value));
    Value sums = generic.build({widenCotangent({draft, cotangent}), zeros,
                                getMap(operand), AtomicRMWKind::addf});
    return pullback.accumulate(value, convert(pullback(sums), type));
  }
  pullback.update(value, [&](Value running) {
    return generic.build(
        {cotangent, running, getMap(operand), AtomicRMWKind::addf});
  });
}

void Adjoint::ofGather(tensor::ExtractOp extract) {
  Value source = extract.getTensor();
  if (!pullback.isActive(source))
    return;
  BodySlice(op, 0, /*keepEffects=*/false)
      .clone(draft, elements, extract.getIndices());
  // A read that was out of range gave 0. Its adjoint adds 0 to the first
  // element.
  Value mask = arith::ConstantIntOp::create(draft, 1, 1);
  SmallVector<Value> place;
  for (auto [original, extent] :
       llvm::zip_equal(extract.getIndices(), buildExtents(pullback, source))) {
    Value index = place.emplace_back(elements.lookupOrDefault(original));
    auto loop = index.getDefiningOp<linalg::IndexOp>();
    if (isKnownInRange(original, extent) ||
        (loop && generic.hasExtent(loop.getDim(), extent)))
      continue;
    Value inRange = buildIsInRange(draft, index, extent);
    mask = draft.createOrFold<arith::AndIOp>(inRange, mask);
    place.back() = Index(draft, index).where(inRange, 0).getValue();
  }
  accumulateScattered(pullback, generic, source, place,
                      readAt(pullback.getCotangent(), *op.getDpsInitOperand(0)),
                      mask);
}

/// The row-major linear index of the current point, counting only `loops`.
Val Adjoint::buildPosition(const llvm::SmallBitVector &loops) {
  Index position(draft, 0), count(b, 1);
  for (unsigned loop : loops.set_bits()) {
    position = position * generic.getExtents()[loop] + generic.getIndex(loop);
    count = count * generic.getExtents()[loop];
  }
  bool isSmall = count.getConstant().value_or(INT64_MAX) <= INT32_MAX;
  return {draft,
          arith::IndexCastOp::create(draft, b.getIntegerType(isSmall ? 32 : 64),
                                     position.getValue())};
}

void Adjoint::ofExtremum(const Extremum &extremum) {
  OpOperand &init = *op.getDpsInitOperand(0);
  Val out = pullback(op->getResult(0)),
      dout = widenCotangent(pullback.getCotangent());
  BodySlice(op, 0, /*keepEffects=*/false).clone(draft, elements, extremum.term);
  Val wins =
      attains({draft, elements.lookup(extremum.term)}, readAt(out, init));
  Val initWins = attains(pullback(init.get()), out);
  auto reduce = [&](Value term, Value start, AtomicRMWKind kind) {
    return pullback(generic.build({term, start, getMap(init), kind}));
  };

  if (extremum.shares) {
    Val ties = reduce(convert(wins, b.getI64Type()),
                      convert(initWins, b.getI64Type()), AtomicRMWKind::addi);
    dout = dout / convert(ties, dout.getElementType());
  } else {
    Val position = buildPosition(getRepeatingLoops(op, init));
    Val never(draft,
              arith::getIdentityValue(AtomicRMWKind::mins, position.getType(),
                                      draft, b.getLoc()));
    Val neverOutside = pullback(arith::getIdentityValue(
        AtomicRMWKind::mins, position.getType(), b, b.getLoc()));
    Val first = reduce(select(wins, position, never),
                       select(initWins, -1, neverOutside), AtomicRMWKind::mins);
    wins = eq(position, readAt(first, init));
  }
  if (pullback.isActive(extremum.input->get()))
    addAt(*extremum.input,
          convert(select(wins, readAt(dout, init), 0),
                  getElementTypeOrSelf(extremum.input->get())));
  pullback.accumulate(init.get(),
                      convert(select(initWins, dout, 0), out.getElementType()));
}

/// The pointwise rule would be correct too, but under `strong_zero` its
/// adjoints would no longer be contractions that go to the GEMM.
void Adjoint::ofContraction(unsigned output, ArrayRef<Factor> factors) {
  OpOperand &init = *op.getDpsInitOperand(output);
  Value dout = pullback.getCotangent(op->getResult(output));
  Val seed = readAt(widenRange(pullback(dout)), init);
  auto read = [&](const Factor &factor) {
    if (seed.getType() == factor.value.getType() || op.isScalar(factor.input))
      return convert(seed.wrap(elements.lookup(factor.value)), seed.getType());
    return readAt(widen(pullback(factor.input->get())), *factor.input);
  };
  addAt(*factors[0].input, seed * read(factors[1]));
  addAt(*factors[1].input, read(factors[0]) * seed);
  pullback.accumulate(init.get(), dout);
}

/// Which elements of `init` some point writes.
Val Adjoint::buildIsWritten(OpOperand &init) {
  Value none = buildSplat(b, b.getLoc(), buildExtents(pullback, init.get()),
                          arith::ConstantIntOp::create(b, 0, 1));
  return pullback(generic.build({arith::ConstantIntOp::create(draft, 1, 1),
                                 none, getMap(init), AtomicRMWKind::ori}));
}

LogicalResult Adjoint::ofPointwise(const BodySlice &slice) {
  Block &body = *op.getBlock();
  SmallVector<Value> arguments;
  SmallVector<bool> active;
  for (OpOperand &operand : op->getOpOperands()) {
    arguments.push_back(elements.lookup(op.getMatchingBlockArgument(&operand)));
    active.push_back(slice.reads(operand) && pullback.isActive(operand.get()));
  }
  SmallVector<Value> douts(op->getNumResults()), seeds(op->getNumResults());
  for (unsigned output : slice.getOutputs()) {
    OpOperand &init = *op.getDpsInitOperand(output);
    if (pullback.hasCotangent(op->getResult(output))) {
      douts[output] = pullback.getCotangent(op->getResult(output));
      seeds[output] = convert(readAt(widenRange(pullback(douts[output])), init),
                              getElementTypeOrSelf(douts[output]));
    }
    if (isSum(slice, output))
      active[init.getOperandNumber()] = false;
  }

  FailureOr<BlockPullback> block = [&] {
    OpBuilder::InsertionGuard guard(b);
    b.restoreInsertionPoint(draft.saveInsertionPoint());
    return pullback.differentiateBlock(body, arguments, active, seeds);
  }();
  if (failed(block))
    return failure();
  for (auto [captured, cotangent] : block->capturedCotangents) {
    if (cotangent && isa<TensorType>(captured.getType()))
      return op.emitOpError(
          "cannot be differentiated in a tensor that its body captures");
    if (cotangent)
      pullback.accumulate(captured, generic.buildTotal(cotangent));
  }

  // The operands whose elements are each read once get their cotangents from
  // one op, so that the body is recomputed once for all of them.
  SmallVector<std::pair<Value, size_t>> readOnce;
  DenseMap<std::pair<Value, AffineMap>, size_t> outputs;
  SmallVector<GenericBuilder::Output> maps;
  for (auto [operand, cotangent] :
       llvm::zip_equal(op->getOpOperands(), block->argumentCotangents)) {
    if (!cotangent)
      continue;
    if (op.isScalar(&operand) || !isBijective(op, operand)) {
      addAt(operand, cotangent);
      continue;
    }
    // The terms of a sum, as in a stencil, share their cotangent.
    auto [output, isNew] =
        outputs.try_emplace({cotangent, getMap(operand)}, maps.size());
    readOnce.emplace_back(operand.get(), output->second);
    if (!isNew)
      continue;
    Val wide = widenRange({draft, cotangent});
    maps.push_back(
        {wide, buildEmptyLike(operand.get(), wide.getType()), getMap(operand)});
  }
  SmallVector<Value> cotangents;
  if (!maps.empty())
    cotangents = generic.build(maps);
  for (auto [operand, output] : readOnce)
    pullback.accumulate(operand, convert(pullback(cotangents[output]),
                                         getElementTypeOrSelf(operand)));

  // The elements of an init that are not overwritten get the cotangent of the
  // result.
  for (auto [output, init, dout] :
       llvm::enumerate(op.getDpsInitsMutable(), douts)) {
    if (!dout || !pullback.isActive(init.get()))
      continue;
    if (isSum(slice, output))
      pullback.accumulate(init.get(), dout);
    else if (!isBijective(op, init))
      pullback.accumulate(init.get(),
                          select(buildIsWritten(init), 0, pullback(dout)));
  }
  return success();
}

LogicalResult upstream::backpropagateStructured(linalg::LinalgOp op,
                                                Pullback &pullback) {
  if (!op.hasPureTensorSemantics())
    return op.emitOpError("cannot be differentiated on memrefs");
  if (op.getLoopsToShapesMap().getNumSymbols() != 0)
    return op.emitOpError("cannot be differentiated with symbols in its maps");
  SmallVector<unsigned> outputs;
  for (OpResult result : op->getResults())
    if (pullback.hasCotangent(result))
      outputs.push_back(result.getResultNumber());
  BodySlice slice(op, outputs, /*keepEffects=*/false);
  SmallVector<Factor, 2> factors = slice.matchContraction();
  auto isPlain = [&](const Factor &factor) {
    return isa<BlockArgument>(factor.value) &&
           factor.value.getType() ==
               slice.getYielded(outputs.front()).getType();
  };

  Adjoint adjoint(op, pullback);
  if (tensor::ExtractOp extract = matchGather(op))
    adjoint.ofGather(extract);
  else if (std::optional<Extremum> extremum = matchExtremum(op))
    adjoint.ofExtremum(*extremum);
  else if (!factors.empty() && llvm::all_of(factors, isPlain))
    adjoint.ofContraction(outputs.front(), factors);
  else if (isPointwise(op, slice))
    return adjoint.ofPointwise(slice);
  else
    return op.emitOpError("must be decomposed before it is differentiated");
  return success();
}
