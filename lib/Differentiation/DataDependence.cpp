//===- DataDependence.cpp - What depends on real numbers ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "DataDependence.h"

#include "Precision.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/Effects.h"
#include "autodiff/Analysis/Extents.h"
#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Utils/Regions.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

bool autodiff::isStructure(Type type) {
  Type element = getNumberType(type);
  return !isa<BaseMemRefType, VectorType>(type) &&
         (element.isIndex() || (element.isInteger() && isElementType(element)));
}

bool autodiff::isSteeredBy(Operation *op, const DenseSet<Value> &data) {
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return data.contains(loop.getConditionOp().getCondition());
  auto loop = dyn_cast<scf::ForOp>(op);
  return llvm::any_of(
      op->getOperands().drop_back(loop ? loop.getInitArgs().size() : 0),
      [&](Value x) { return data.contains(x); });
}

/// The values whose contents `op` reads.
static SetVector<Value> getRead(Operation *op) {
  SetVector<Value> read;
  if (isa<ProductPatternOp>(op))
    return read;
  if (isShapeQuery(op) ||
      isa<OnesLikeOp, SampledProductOp, SparseCoordinatesOp, SparseFindOp,
          SparseIndicesOp, SparseIndptrOp, SparseSampleOp, SddmmOp,
          WithValuesOp, ZerosLikeOp>(op))
    read.insert_range(op->getOperands().drop_front());
  else
    read.insert_range(op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), read);
  return read;
}

DenseSet<Value> autodiff::findData(Block &body) {
  DenseSet<Value> data;
  for (Value argument : body.getArguments())
    if (!isStructure(argument.getType()))
      data.insert(argument);
  Effects effects;
  auto isData = [&](Value x) { return data.contains(x); };
  for (size_t count = SIZE_MAX;
       std::exchange(count, data.size()) != data.size();) {
    body.walk([&](Operation *op) {
      if (hasChannels(op)) {
        for (const Channel &channel : getChannels(op))
          if (isSteeredBy(op, data) ||
              llvm::any_of(channel.inputs, [&](OpOperand *input) {
                return isData(input->get());
              }))
            data.insert_range(channel.values);
        if (auto loop = dyn_cast<scf::ForOp>(op); loop && isSteeredBy(op, data))
          data.insert(loop.getInductionVar());
      } else if (!effects.isReplayable(op) ||
                 llvm::any_of(getRead(op), isData)) {
        data.insert_range(op->getResults());
      }
    });
  }
  return data;
}

/// The extents of `result` in terms of earlier values, if they are known.
static std::optional<Shape> getEarlierShape(ExtentAnalysis &extents,
                                            OpResult result) {
  if (isAggregate(result.getType()))
    return std::nullopt;
  Shape shape;
  for (std::optional<Extent> extent :
       extents.getKnownBefore(result, result.getOwner())) {
    if (!extent)
      return std::nullopt;
    shape.push_back(*extent);
  }
  return shape;
}

bool autodiff::mayShapeDependOn(Block &body, const DenseSet<Value> &data) {
  ExtentAnalysis extents;
  auto mayDepend = [&](Operation *op) {
    extents.visit(op);
    if (llvm::all_of(op->getResults(), [&](OpResult result) {
          return getEarlierShape(extents, result) ||
                 (isSparse(result) && getPatternOperand(result));
        }))
      return false;
    if (hasChannels(op))
      return isSteeredBy(op, data);
    // The floats that an op of a known dialect takes do not decide its extents.
    bool isKnown =
        isa<ShapeFunctionOpInterface>(op) && !op->hasTrait<Composite>();
    isKnown |=
        isa<arith::ArithDialect, tensor::TensorDialect>(op->getDialect());
    return (!isKnown && data.contains(op->getResult(0))) ||
           llvm::any_of(getRead(op), [&](Value x) {
             return data.contains(x) && !isDifferentiable(x.getType()) &&
                    !op->hasTrait<BroadcastingElementwise>();
           });
  };
  return body
      .walk<WalkOrder::PreOrder>([&](Operation *op) {
        return mayDepend(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Builds whether some data could give `condition` the value `wanted`. A
/// condition such as `i < n && x > 0` must still keep an index in range.
static Value buildMayBe(ImplicitLocOpBuilder &b, Value condition, bool wanted,
                        const DenseSet<Value> &data) {
  if (!data.contains(condition))
    return wanted ? condition : (~Val(b, condition)).getValue();
  Operation *op = condition.getDefiningOp();
  auto ofOperand = [&](unsigned i, bool value) {
    return buildMayBe(b, op->getOperand(i), value, data);
  };
  if (isa_and_present<arith::XOrIOp>(op) &&
      matchPattern(op->getOperand(1), m_One()))
    return ofOperand(0, !wanted);
  if (!isa_and_present<arith::AndIOp, arith::OrIOp>(op))
    return arith::ConstantIntOp::create(b, 1, 1);
  Value first = ofOperand(0, wanted), second = ofOperand(1, wanted);
  return isa<arith::AndIOp>(op) == wanted
             ? b.createOrFold<arith::AndIOp>(first, second)
             : b.createOrFold<arith::OrIOp>(first, second);
}

void autodiff::runBothSides(Block &body) {
  DenseSet<Value> data = findData(body);
  ExtentAnalysis extents;
  Effects effects;
  body.walk([&](scf::IfOp op) {
    // A condition may be what ends a recursion.
    if (!isSteeredBy(op, data) || op.getNumResults() == 0 ||
        !effects.isReplayable(op) || op.walk([](func::CallOp) {
                                         return WalkResult::interrupt();
                                       }).wasInterrupted())
      return;
    ImplicitLocOpBuilder b(op.getLoc(), op);
    SmallVector<Value> unused;
    {
      ExtentAnalysis::Scope scope(extents);
      for (OpResult result : op->getResults()) {
        std::optional<Shape> shape = getEarlierShape(extents, result);
        Type element = getElementTypeOrSelf(result);
        if (!shape || !getBatchedType(element, 1))
          return;
        auto sizes = llvm::map_to_vector(
            *shape, [&](Extent x) { return extents.build(b, x); });
        unused.push_back(isa<TensorType>(result.getType())
                             ? tensor::EmptyOp::create(b, sizes, element)
                             : buildScalarZero(b, op.getLoc(), element));
      }
    }
    auto runSide = [&](bool isThen) {
      return buildIf(
          b, buildMayBe(b, op.getCondition(), isThen, data),
          op.getResultTypes(),
          [&]() -> SmallVector<Value> {
            Block *side = isThen ? op.thenBlock() : op.elseBlock();
            b.getBlock()->getOperations().splice(
                b.getInsertionPoint(), side->getOperations(), side->begin(),
                std::prev(side->end()));
            return side->back().getOperands();
          },
          [&] { return unused; });
    };
    SmallVector<Value> taken = runSide(true), others = runSide(false);
    for (auto [result, x, y] :
         llvm::zip_equal(op.getResults(), taken, others)) {
      Value picked = arith::SelectOp::create(b, op.getCondition(), x, y);
      result.replaceAllUsesWith(picked);
      data.erase(result);
      data.insert(picked);
    }
    op.erase();
  });
}
