//===- StructuredForms.cpp - The forms that have a rule -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Structured.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;

//===----------------------------------------------------------------------===//
// Matching
//===----------------------------------------------------------------------===//

static bool isCaptured(linalg::LinalgOp op, Value value) {
  return !op->getRegion(0).isAncestor(value.getParentRegion());
}

/// The input whose element `value` is, or is a cast of.
static OpOperand *getInputBehindCast(linalg::LinalgOp op, Value value) {
  if (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp,
                      arith::UIToFPOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || argument.getOwner() != op.getBlock())
    return nullptr;
  OpOperand *operand = op.getMatchingOpOperand(argument);
  return op.isDpsInput(operand) && !op.isScalar(operand) ? operand : nullptr;
}

static bool isExtremum(AtomicRMWKind kind) {
  return llvm::is_contained({AtomicRMWKind::maximumf, AtomicRMWKind::minimumf,
                             AtomicRMWKind::maxnumf, AtomicRMWKind::minnumf},
                            kind);
}

tensor::ExtractOp upstream::matchGather(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1 || !isBijective(op, *op.getDpsInitOperand(0)))
    return {};
  auto extract = op.getBlock()
                     ->getTerminator()
                     ->getOperand(0)
                     .getDefiningOp<tensor::ExtractOp>();
  if (!extract || extract->getBlock() != op.getBlock() ||
      !isCaptured(op, extract.getTensor()))
    return {};
  return extract;
}

std::optional<Extremum> upstream::matchExtremum(linalg::LinalgOp op) {
  if (op.getNumDpsInits() != 1)
    return std::nullopt;
  bool isPooling = isa<linalg::ConvolutionOpInterface>(*op);
  std::optional<Reduction> reduction =
      BodySlice(op, 0, /*keepEffects=*/false).matchReduction(0);
  if (!reduction || !isExtremum(reduction->kind) ||
      reduction->chain.size() != 1 ||
      (!isPooling && getRepeatingLoops(op, *op.getDpsInitOperand(0)).none()))
    return std::nullopt;
  Value term = reduction->getSources().front();
  OpOperand *input = getInputBehindCast(op, term);
  if (!input)
    return std::nullopt;
  return Extremum{input, term,
                  !isPooling && (reduction->kind == AtomicRMWKind::maximumf ||
                                 reduction->kind == AtomicRMWKind::minimumf)};
}

bool upstream::isSum(const BodySlice &slice, unsigned output) {
  std::optional<Reduction> reduction = slice.matchReduction(output);
  return reduction && reduction->kind == AtomicRMWKind::addf;
}

bool upstream::isPointwise(linalg::LinalgOp op, const BodySlice &slice) {
  return llvm::all_of(slice.getOutputs(), [&](unsigned output) {
    return isSum(slice, output) ||
           getRepeatingLoops(op, *op.getDpsInitOperand(output)).none();
  });
}

//===----------------------------------------------------------------------===//
// Decomposing
//===----------------------------------------------------------------------===//

namespace {
/// Decomposes an op by one step. Each `split` method either replaces the op or
/// changes nothing.
class Decomposer {
public:
  Decomposer(linalg::LinalgOp op, RewriterBase &rewriter)
      : op(op), rewriter(rewriter), b(op.getLoc(), rewriter) {}

  LogicalResult run();

private:
  SmallVector<OpFoldResult> getExtents();
  LogicalResult splitReduction(unsigned output);
  LogicalResult splitGather(tensor::ExtractOp extract);
  LogicalResult splitFactors(const BodySlice &slice);
  bool collectIndexing(Value value, DenseSet<Operation *> &ops);
  void replaceResult(unsigned output, Value value);
  LogicalResult replaceByLoops() {
    expandToLoops(rewriter, op);
    return success();
  }

  linalg::LinalgOp op;
  RewriterBase &rewriter;
  ImplicitLocOpBuilder b;
};
} // namespace

SmallVector<OpFoldResult> Decomposer::getExtents() {
  return getLoopExtents(op, [&](Value operand, unsigned axis) {
    return tensor::getMixedSize(b, b.getLoc(), operand, axis);
  });
}

/// Replaces one result of the op by `value`. A copy of the op provides its
/// other results and its side effects.
void Decomposer::replaceResult(unsigned output, Value value) {
  SmallVector<Value> results(op->getNumResults());
  if (results.size() > 1 || !isMemoryEffectFree(op))
    results = b.clone(*op)->getResults();
  results[output] = value;
  rewriter.replaceOp(op, results);
}

/// Computes a maximum, a minimum or a product on its own, from a tensor of its
/// terms.
LogicalResult Decomposer::splitReduction(unsigned output) {
  BodySlice slice(op, output, /*keepEffects=*/false);
  OpOperand &init = *op.getDpsInitOperand(output);
  AffineMap map = op.getMatchingIndexingMap(&init);
  llvm::SmallBitVector reduced = getUnusedDimsBitVector(map);
  std::optional<Reduction> reduction = slice.matchReduction(output);
  if (!reduction || slice.getOutputs().size() != 1 ||
      getRepeatingLoops(op, init).none())
    return failure();
  bool isProduct = reduction->kind == AtomicRMWKind::mulf &&
                   ~reduced == getDeterminedLoops(map);
  if (!isProduct && !isExtremum(reduction->kind))
    return failure();

  Value result;
  {
    GenericBuilder generic(b, getExtents());
    IRMapping mapping = generic.readOperands(op);
    slice.clone(generic.getDraft(), mapping, reduction->getSources());
    Value term = reduction->buildTerm(generic.getDraft(), mapping);
    if (isProduct) {
      SmallVector<int64_t> axes(reduced.set_bits());
      llvm::SmallBitVector kept = ~reduced;
      term =
          generic.read(ReduceProdOp::create(b, generic.buildMap(term), axes),
                       generic.getMap(SmallVector<unsigned>(kept.set_bits())));
    } else {
      auto [terms, termMap] = generic.tabulate(term);
      term = generic.read(terms, termMap);
      reduced.reset();
    }
    result = generic
                 .build(GenericBuilder::Output{term, init.get(), map,
                                               reduction->kind},
                        reduced)
                 .front();
  }
  replaceResult(output, result);
  return success();
}

/// Adds the ops that compute the index `value` to `ops`. Returns whether they
/// can safely run at every point, before the op.
bool Decomposer::collectIndexing(Value value, DenseSet<Operation *> &ops) {
  if (isCaptured(op, value))
    return true;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return argument.getOwner() == op.getBlock() &&
           op.isDpsInput(op.getMatchingOpOperand(argument));
  Operation *producer = value.getDefiningOp();
  if (!ops.insert(producer).second)
    return true;
  bool alwaysRuns =
      producer->getBlock() == op.getBlock() && isMemoryEffectFree(op);
  SetVector<Value> operands(llvm::from_range, producer->getOperands());
  getUsedValuesDefinedAbove(producer->getRegions(), operands);
  return (alwaysRuns || isPure(producer)) &&
         llvm::all_of(operands, [&](Value operand) {
           return collectIndexing(operand, ops);
         });
}

/// Gathers what `extract` reads before the op, and makes the result an input.
/// The read may move out of a branch, since it gives 0 where it is out of
/// range.
LogicalResult Decomposer::splitGather(tensor::ExtractOp extract) {
  DenseSet<Operation *> indexing = {extract};
  if (!llvm::all_of(extract.getIndices(), [&](Value index) {
        return collectIndexing(index, indexing);
      }))
    return failure();

  SmallVector<Value> inputs = op.getDpsInputs();
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  unsigned position = inputs.size();
  {
    GenericBuilder generic(b, getExtents());
    IRMapping mapping = generic.readOperands(op);
    op.getBlock()->walk([&](Operation *inner) {
      if (indexing.contains(inner))
        generic.getDraft().clone(*inner, mapping);
    });
    auto [gathered, map] =
        generic.tabulate(mapping.lookup(extract.getResult()));
    inputs.push_back(gathered);
    maps.insert(maps.begin() + position, map);
  }
  auto rest = linalg::GenericOp::create(b, op->getResultTypes(), inputs,
                                        op.getDpsInits(), maps,
                                        op.getIteratorTypesArray());
  rewriter.inlineRegionBefore(op->getRegion(0), rest.getRegion(),
                              rest.getRegion().end());
  rewriter.replaceOp(
      extract, rest.getBlock()->insertArgument(position, extract.getType(),
                                               extract.getLoc()));
  rewriter.replaceOp(op, rest);
  return success();
}

/// Computes the factors of `out += f(a) * g(b)` beforehand, so that the
/// gradient is a plain contraction too.
LogicalResult Decomposer::splitFactors(const BodySlice &slice) {
  SmallVector<Factor, 2> factors = slice.matchContraction();
  OpOperand *init = op.getDpsInitOperand(slice.getOutputs().front());
  Type type = getElementTypeOrSelf(init->get());
  auto isPlain = [&](const Factor &factor) {
    return isa<BlockArgument>(factor.value) && factor.value.getType() == type;
  };
  // Precomputing a factor also evaluates it at elements that the op never
  // reads. Their cotangent is zero, but their derivative might be infinite,
  // which would give NaN.
  auto isSafe = [&](const Factor &factor) {
    return getInputBehindCast(op, factor.value) ||
           op.getMatchingIndexingMap(factor.input).isProjectedPermutation();
  };
  if (llvm::all_of(factors, isPlain) || !llvm::all_of(factors, isSafe))
    return failure();

  auto buildFactor = [&](const Factor &factor) {
    Value input = factor.input->get();
    if (isPlain(factor))
      return input;
    GenericBuilder generic(b, tensor::getMixedSizes(b, b.getLoc(), input));
    IRMapping mapping;
    mapping.map(op.getMatchingBlockArgument(factor.input), generic.read(input));
    slice.clone(generic.getDraft(), mapping, factor.value);
    return generic.buildMap(convertScalarToDtype(
        generic.getDraft(), b.getLoc(), mapping.lookup(factor.value), type,
        /*isUnsignedCast=*/false));
  };
  Value result;
  {
    GenericBuilder generic(b, getExtents());
    auto elements = llvm::map_to_vector(factors, [&](const Factor &factor) {
      return generic.read(buildFactor(factor),
                          op.getMatchingIndexingMap(factor.input));
    });
    result = generic.build(
        {arith::MulFOp::create(generic.getDraft(), elements[0], elements[1]),
         init->get(), op.getMatchingIndexingMap(init), AtomicRMWKind::addf});
  }
  replaceResult(slice.getOutputs().front(), result);
  return success();
}

LogicalResult Decomposer::run() {
  SmallVector<unsigned> outputs;
  for (OpResult result : op->getResults())
    if (isDifferentiable(result.getType()) && !result.use_empty())
      outputs.push_back(result.getResultNumber());
  if (outputs.empty())
    return failure();
  for (Operation &inner : op.getBlock()->without_terminator())
    if (inner.getNumResults() != 0 && !isReplayable(&inner))
      return replaceByLoops();
  if (matchGather(op) || matchExtremum(op))
    return failure();
  for (unsigned output : outputs)
    if (succeeded(splitReduction(output)))
      return success();

  BodySlice slice(op, outputs, /*keepEffects=*/false);
  if (!isPointwise(op, slice))
    return replaceByLoops();
  // Only a gather or a loop can add to the cotangent of a captured tensor.
  Operation *reader = nullptr;
  visitUsedValuesDefinedAbove(op->getRegions(), [&](OpOperand *use) {
    Type type = use->get().getType();
    if (!reader && isa<TensorType>(type) && isDifferentiable(type) &&
        slice.contains(use->getOwner()) &&
        !isa<tensor::DimOp>(use->getOwner()) &&
        !matchPattern(use->get(), m_Constant()))
      reader = use->getOwner();
  });
  if (!reader)
    return splitFactors(slice);
  if (auto extract = dyn_cast<tensor::ExtractOp>(reader);
      extract && succeeded(splitGather(extract)))
    return success();
  return replaceByLoops();
}

LogicalResult upstream::decomposeStructured(linalg::LinalgOp op,
                                            RewriterBase &rewriter) {
  if (!op.hasPureTensorSemantics() ||
      op.getLoopsToShapesMap().getNumSymbols() != 0)
    return failure();
  if (llvm::any_of(op->getOperandTypes(), isAggregate))
    return decomposeSparse(op, rewriter);
  return Decomposer(op, rewriter).run();
}
