//===- Decompose.cpp - Upstream ops in terms of others --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Decompose.h"

#include "autodiff/Support/Indexing.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::inlineOnlyBlock(RewriterBase &rewriter, Operation *op) {
  Operation *yield = &op->getRegion(0).front().back();
  rewriter.inlineBlockBefore(yield->getBlock(), op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
}

void autodiff::expandParallel(RewriterBase &rewriter, scf::ParallelOp op) {
  auto reduce = cast<scf::ReduceOp>(op.getBody()->getTerminator());
  scf::LoopNest nest = scf::buildLoopNest(
      rewriter, op.getLoc(), op.getLowerBound(), op.getUpperBound(),
      op.getStep(), op.getInitVals(),
      [&](OpBuilder &builder, Location, ValueRange point, ValueRange totals) {
        IRMapping mapping;
        auto copy = [&](Block &block, ValueRange arguments) {
          mapping.map(block.getArguments(), arguments);
          for (Operation &nested : block.without_terminator())
            builder.clone(nested, mapping);
        };
        copy(*op.getBody(), point);
        scf::ValueVector next;
        for (auto [total, term, combiner] :
             llvm::zip(totals, reduce.getOperands(), reduce.getReductions())) {
          copy(combiner.front(), {total, mapping.lookupOrDefault(term)});
          next.push_back(
              mapping.lookupOrDefault(combiner.front().back().getOperand(0)));
        }
        return next;
      });
  rewriter.replaceOp(op, nest.results);
}

void autodiff::expandForall(RewriterBase &rewriter, scf::ForallOp op) {
  expandForall(rewriter, op, /*mark=*/"");
}

void autodiff::expandForall(RewriterBase &rewriter, scf::ForallOp op,
                            StringRef mark) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  auto buildBody = [&](OpBuilder &builder, Location, ValueRange indices,
                       ValueRange carried) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), indices);
    mapping.map(op.getRegionIterArgs(), carried);
    for (Operation &inner : op.getBody()->without_terminator())
      builder.clone(inner, mapping);

    scf::ValueVector outputs(carried);
    for (Operation &inner : op.getTerminator().getYieldingOps()) {
      auto insert = cast<tensor::ParallelInsertSliceOp>(inner);
      Value &output =
          outputs[cast<BlockArgument>(insert.getDest()).getArgNumber() -
                  op.getRank()];
      auto map = [&](ValueRange values) {
        return llvm::map_to_vector(values, [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
      };
      output = tensor::InsertSliceOp::create(
          builder, insert.getLoc(), output.getType(),
          mapping.lookupOrDefault(insert.getSource()), output,
          map(insert.getOffsets()), map(insert.getSizes()),
          map(insert.getStrides()), insert.getStaticOffsets(),
          insert.getStaticSizes(), insert.getStaticStrides());
    }
    return outputs;
  };
  SmallVector<Value> starts = op.getLowerBound(rewriter);
  SmallVector<Value> ends = op.getUpperBound(rewriter);
  SmallVector<Value> steps = op.getStep(rewriter);
  scf::LoopNest nest = scf::buildLoopNest(rewriter, op.getLoc(), starts, ends,
                                          steps, op.getOutputs(), buildBody);
  if (!mark.empty())
    for (scf::ForOp loop : nest.loops)
      loop->setAttr(mark, rewriter.getUnitAttr());
  rewriter.replaceOp(op, nest.results);
}

//===----------------------------------------------------------------------===//
// Structured ops
//===----------------------------------------------------------------------===//

static void buildAssertion(ImplicitLocOpBuilder &b, Value condition,
                           Operation *op, const Twine &message) {
  if (!isTrue(condition))
    cf::AssertOp::create(
        b, condition,
        ("'" + op->getName().getStringRef() + "' " + message).str());
}

/// Calls `visit` on each `tensor.extract` of `body` that has its meaning from
/// the owner of `body`, and not from a structured op further in.
static void forEachExtract(Block &body,
                           function_ref<void(tensor::ExtractOp)> visit) {
  SmallVector<tensor::ExtractOp> extracts;
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      extracts.push_back(extract);
    return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                     : WalkResult::advance();
  });
  llvm::for_each(extracts, visit);
}

void autodiff::guardExtracts(linalg::LinalgOp op) {
  forEachExtract(*op.getBlock(), [&](tensor::ExtractOp extract) {
    OpBuilder before(extract);
    guardExtract(extract, tensor::getMixedSizes(before, extract.getLoc(),
                                                extract.getTensor()));
  });
}

/// The loops that can run outside all others, because each of their points has
/// one element of every output to itself. Nothing if there are no such loops.
static std::optional<llvm::SmallBitVector> findOuterLoops(linalg::LinalgOp op) {
  std::optional<llvm::SmallBitVector> outer;
  for (OpOperand &init : op.getDpsInitsMutable()) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    llvm::SmallBitVector loops = getDeterminedLoops(map);
    if (loops != getUnusedDimsBitVector(map).flip() ||
        (outer && outer != loops))
      return std::nullopt;
    outer = loops;
  }
  return outer;
}

namespace {
/// Builds the loops that stand for one structured op.
class LoopExpander {
public:
  LoopExpander(RewriterBase &rewriter, linalg::LinalgOp op);
  SmallVector<Value> run();

private:
  using Step = function_ref<SmallVector<Value>(ValueRange carried)>;

  SmallVector<Value> buildLoops(const llvm::SmallBitVector &loops,
                                ValueRange inits, Step step);
  SmallVector<Value> getPlace(OpOperand &operand) {
    return evaluate(b, op.getMatchingIndexingMap(&operand), point);
  }
  SmallVector<Value> readOutputs(ValueRange tensors);
  SmallVector<Value> writeOutputs(ValueRange elements, ValueRange tensors);
  SmallVector<Value> buildBody(ValueRange running);

  ImplicitLocOpBuilder b;
  linalg::LinalgOp op;
  SmallVector<OpFoldResult> extents;
  SmallVector<Value> point;
};
} // namespace

LoopExpander::LoopExpander(RewriterBase &rewriter, linalg::LinalgOp op)
    : b(op.getLoc(), rewriter), op(op), point(op.getNumLoops()) {
  b.setInsertionPoint(op);
  extents = getLoopExtents(op, [&](Value operand, unsigned axis) {
    return tensor::getMixedSize(b, b.getLoc(), operand, axis);
  });
}

SmallVector<Value> LoopExpander::buildLoops(const llvm::SmallBitVector &loops,
                                            ValueRange inits, Step step) {
  SmallVector<Value> ends;
  for (unsigned loop : loops.set_bits())
    ends.push_back(Index(b, extents[loop]).getValue());
  SmallVector<Value> starts(ends.size(), Index(b, 0).getValue());
  SmallVector<Value> steps(ends.size(), Index(b, 1).getValue());
  auto buildBody = [&](OpBuilder &, Location, ValueRange indices,
                       ValueRange carried) {
    for (auto [loop, index] : llvm::zip(loops.set_bits(), indices))
      point[loop] = index;
    return step(carried);
  };
  return scf::buildLoopNest(b, b.getLoc(), starts, ends, steps, inits,
                            buildBody)
      .results;
}

SmallVector<Value> LoopExpander::readOutputs(ValueRange tensors) {
  SmallVector<Value> elements;
  for (auto [init, tensor] : llvm::zip_equal(op.getDpsInitsMutable(), tensors))
    elements.push_back(tensor::ExtractOp::create(b, tensor, getPlace(init)));
  return elements;
}

SmallVector<Value> LoopExpander::writeOutputs(ValueRange elements,
                                              ValueRange tensors) {
  SmallVector<Value> updated;
  for (auto [init, element, tensor] :
       llvm::zip_equal(op.getDpsInitsMutable(), elements, tensors))
    updated.push_back(
        tensor::InsertOp::create(b, element, tensor, getPlace(init)));
  return updated;
}

SmallVector<Value> LoopExpander::buildBody(ValueRange running) {
  IRMapping mapping;
  mapping.map(op.getBlock()->getArguments().take_back(running.size()), running);
  for (OpOperand *input : op.getDpsInputOperands()) {
    Value argument = op.getMatchingBlockArgument(input);
    if (op.isScalar(input))
      mapping.map(argument, input->get());
    else if (!argument.use_empty())
      mapping.map(argument,
                  tensor::ExtractOp::create(b, input->get(), getPlace(*input))
                      .getResult());
  }
  BodySlice slice(op, llvm::to_vector(llvm::seq<unsigned>(running.size())),
                  /*keepEffects=*/true);
  ValueRange yielded = op.getBlock()->getTerminator()->getOperands();
  slice.clone(b, mapping, yielded, [&](unsigned loop) { return point[loop]; });
  return llvm::map_to_vector(
      yielded, [&](Value value) { return mapping.lookupOrDefault(value); });
}

SmallVector<Value> LoopExpander::run() {
  for (auto [loop, extent] : llvm::enumerate(extents)) {
    SmallVector<std::pair<Value, unsigned>> axes;
    op.mapIterationSpaceDimToAllOperandDims(loop, axes);
    for (auto [operand, axis] : axes)
      buildAssertion(
          b,
          Index(b, tensor::getMixedSize(b, b.getLoc(), operand, axis))
              .eq(extent),
          op, "shape mismatch: the operands disagree on loop " + Twine(loop));
  }
  guardExtracts(op);

  SmallVector<Value> inits = op.getDpsInits();
  std::optional<llvm::SmallBitVector> outer = findOuterLoops(op);
  if (!outer)
    return buildLoops(llvm::SmallBitVector(point.size(), true), inits,
                      [&](ValueRange tensors) {
                        return writeOutputs(buildBody(readOutputs(tensors)),
                                            tensors);
                      });
  // The inner loops then carry scalars, which is all that a gradient must save.
  return buildLoops(*outer, inits, [&](ValueRange tensors) {
    return writeOutputs(
        buildLoops(~*outer, readOutputs(inits),
                   [&](ValueRange running) { return buildBody(running); }),
        tensors);
  });
}

void autodiff::expandToLoops(RewriterBase &rewriter, linalg::LinalgOp op) {
  rewriter.replaceOp(op, LoopExpander(rewriter, op).run());
}

//===----------------------------------------------------------------------===//
// Ops of `tensor` that have a body
//===----------------------------------------------------------------------===//

/// Builds a copy of `body` at `indices`, and returns its element.
static Value inlineElement(ImplicitLocOpBuilder &b, Block &body,
                           ValueRange indices) {
  IRMapping mapping;
  mapping.map(body.getArguments(), indices);
  for (Operation &op : body.without_terminator())
    b.clone(op, mapping);
  return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
}

/// Replaces `op` by the tensor of `shape` that holds `buildElement(indices)`.
static void replaceByMap(
    RewriterBase &rewriter, Operation *op, ArrayRef<OpFoldResult> shape,
    function_ref<Value(ImplicitLocOpBuilder &, ValueRange)> buildElement) {
  ImplicitLocOpBuilder b(op->getLoc(), rewriter);
  Type type = op->getResult(0).getType();
  Value init = tensor::EmptyOp::create(b, shape, getElementTypeOrSelf(type));
  auto generic = linalg::GenericOp::create(
      b, init.getType(), ValueRange(), init,
      b.getMultiDimIdentityMap(shape.size()),
      SmallVector<utils::IteratorType>(shape.size(),
                                       utils::IteratorType::parallel));
  {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&generic.getRegion(), {}, getElementTypeOrSelf(type),
                  b.getLoc());
    SmallVector<Value> indices;
    for (unsigned loop : llvm::seq(shape.size()))
      indices.push_back(linalg::IndexOp::create(b, loop));
    linalg::YieldOp::create(b, buildElement(b, indices));
  }
  rewriter.replaceOp(
      op, b.createOrFold<tensor::CastOp>(type, generic.getResult(0)));
}

/// In a linalg body, an extract that is out of range would read 0 instead.
static void assertExtractsInRange(Block &body) {
  forEachExtract(body, [](tensor::ExtractOp extract) {
    ImplicitLocOpBuilder b(extract.getLoc(), extract);
    buildAssertion(b,
                   buildIsInRange(b, extract.getIndices(),
                                  tensor::getMixedSizes(b, b.getLoc(),
                                                        extract.getTensor())),
                   extract, "index is out of range");
  });
}

void autodiff::expandToGeneric(RewriterBase &rewriter, tensor::GenerateOp op) {
  rewriter.setInsertionPoint(op);
  Block &body = op.getBody().front();
  assertExtractsInRange(body);
  replaceByMap(
      rewriter, op,
      getMixedValues(op.getType().getShape(), op.getDynamicExtents(), rewriter),
      [&](ImplicitLocOpBuilder &b, ValueRange indices) {
        return inlineElement(b, body, indices);
      });
}

void autodiff::expandToGeneric(RewriterBase &rewriter, tensor::PadOp op) {
  rewriter.setInsertionPoint(op);
  ImplicitLocOpBuilder outside(op.getLoc(), rewriter);
  Block &body = op.getRegion().front();
  assertExtractsInRange(body);
  SmallVector<OpFoldResult> inner =
      tensor::getMixedSizes(outside, op.getLoc(), op.getSource());
  SmallVector<OpFoldResult> lows = op.getMixedLowPad(), shape;
  for (auto [low, extent, high] :
       llvm::zip_equal(lows, inner, op.getMixedHighPad()))
    shape.push_back(Index(outside, extent) + low + high);

  replaceByMap(
      rewriter, op, shape, [&](ImplicitLocOpBuilder &b, ValueRange indices) {
        SmallVector<Value> place;
        for (auto [index, low] : llvm::zip_equal(indices, lows))
          place.push_back((Index(b, index) - low).getValue());
        auto branch = scf::IfOp::create(b, op.getType().getElementType(),
                                        buildIsInRange(b, place, inner),
                                        /*withElseRegion=*/true);
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToStart(branch.thenBlock());
        scf::YieldOp::create(
            b, tensor::ExtractOp::create(b, op.getSource(), place).getResult());
        b.setInsertionPointToStart(branch.elseBlock());
        scf::YieldOp::create(b, inlineElement(b, body, indices));
        return branch.getResult(0);
      });
}
