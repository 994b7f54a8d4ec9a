//===- Structured.cpp - Linalg and elementwise ops as nests ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;
using arith::AtomicRMWKind;
using kernel::Extents;

LogicalResult upstream::convertElementwise(NestBuilder &b) {
  Operation *op = b.getOp();
  auto isTensor = [](Value value) { return isa<TensorType>(value.getType()); };
  Value first = *llvm::find_if(op->getOperands(), isTensor);
  for (auto [number, operand] : llvm::enumerate(op->getOperands()))
    if (isTensor(operand))
      checkExtents(b, "operand " + Twine(number), operand, b.getExtents(first));
  Extents shape = b.getExtents(first);

  SmallVector<Value> inits;
  for (Type type : op->getResultTypes())
    inits.push_back(b.empty(shape, getElementTypeOrSelf(type)));
  auto buildBody = [&](ValueRange indices, ValueRange dests) {
    IRMapping mapping;
    for (Value operand : op->getOperands())
      if (isTensor(operand) && !mapping.contains(operand))
        mapping.map(operand, b.read(operand, indices));
    for (auto [result, dest] :
         llvm::zip_equal(b.clone(*op, mapping)->getResults(), dests)) {
      result.setType(getElementTypeOrSelf(result));
      b.store(AtomicRMWKind::assign, result, dest, indices);
    }
  };
  return replaceUnlessPortable(b, b.nest(shape, inits, buildBody));
}

/// Whether `expr` is monotonic in every loop, so that its extremes lie at
/// corners of the iteration space. If so, `slopes` has 1 for each loop that
/// raises it and -1 for each that lowers it.
static bool findSlopes(AffineExpr expr, int sign, MutableArrayRef<int> slopes) {
  if (auto loop = dyn_cast<AffineDimExpr>(expr))
    return std::exchange(slopes[loop.getPosition()], sign) != -sign;
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (!binary)
    return true;
  if (expr.getKind() == AffineExprKind::Add)
    return findSlopes(binary.getLHS(), sign, slopes) &&
           findSlopes(binary.getRHS(), sign, slopes);
  auto factor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return factor && expr.getKind() != AffineExprKind::Mod &&
         findSlopes(binary.getLHS(), factor.getValue() < 0 ? -sign : sign,
                    slopes);
}

/// Whether floats of this type are summed and multiplied in `f32`.
static bool isNarrowFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 32;
}

namespace {
/// Converts one structured op.
class StructuredConverter {
public:
  StructuredConverter(NestBuilder &b, linalg::LinalgOp op)
      : b(b), op(op), maps(op.getIndexingMapsArray()),
        slice(op, getUsedResults(op), /*keepEffects=*/true) {}

  LogicalResult run();

private:
  /// How the nest updates one result.
  struct Output {
    OpOperand *operand;
    AffineMap map;
    /// Set if several iterations update one element, and their order does not
    /// matter.
    std::optional<Reduction> reduction;
    /// Whether several iterations update one element, and their order matters.
    bool ordered = false;
    /// Whether it is accumulated in `f32` and rounded at the end.
    bool widened = false;
  };

  /// An index expression that needs a bounds check.
  struct Access {
    AffineExpr expr;
    unsigned axis;
    OpFoldResult extent;
  };

  static SmallVector<unsigned> getUsedResults(Operation *op);
  void findExtents();
  void checkAccess(const Access &access);
  Output classify(unsigned result);
  Value buildInit(const Output &output);
  bool isPortable();
  void prepareContraction();
  FailureOr<SmallVector<Value>> buildResults(ValueRange inits);
  SmallVector<unsigned> orderLoops();
  LogicalResult buildBody(ValueRange point, ValueRange dests);

  NestBuilder &b;
  linalg::LinalgOp op;
  SmallVector<AffineMap> maps;
  BodySlice slice;
  Extents extents;
  SmallVector<Access> uncheckedAccesses;
  SmallVector<Output> outputs;
  SmallVector<PreparedFactor, 2> factors;
  llvm::SmallBitVector orderedLoops;
};
} // namespace

SmallVector<unsigned> StructuredConverter::getUsedResults(Operation *op) {
  SmallVector<unsigned> used;
  for (OpResult result : op->getResults())
    if (!result.use_empty())
      used.push_back(result.getResultNumber());
  return used;
}

/// Takes each loop's extent from an operand, and checks the others against it.
void StructuredConverter::findExtents() {
  extents = getLoopExtents(op, [&](Value operand, unsigned axis) {
    return b.getExtent(operand, axis);
  });
  for (auto [number, map] : llvm::enumerate(maps)) {
    for (auto [axis, expr] : llvm::enumerate(map.getResults())) {
      OpFoldResult extent = b.getExtent(op->getOperand(number), axis);
      if (auto loop = dyn_cast<AffineDimExpr>(expr))
        checkExtent(b, "operand " + Twine(number), axis, extent,
                    extents[loop.getPosition()]);
      else
        checkAccess({expr, static_cast<unsigned>(axis), extent});
    }
  }
  // The checks may have found a better name for an extent.
  for (OpFoldResult &extent : extents)
    extent = b.state.known.find(extent);
}

void StructuredConverter::checkAccess(const Access &access) {
  SmallVector<int> slopes(extents.size());
  if (!findSlopes(access.expr, 1, slopes))
    return uncheckedAccesses.push_back(access);
  Value isEmpty = autodiff::product(b, extents).eq(0);
  for (int direction : {-1, 1}) {
    SmallVector<Value> corner;
    for (auto [extent, slope] : llvm::zip_equal(extents, slopes))
      corner.push_back(
          (slope == direction ? b.index(extent) - 1 : b.index(0)).getValue());
    Index index = evaluate(b, access.expr, corner);
    Value fits = direction < 0 ? index.ge(0) : index.lt(access.extent);
    b.check(b.createOrFold<arith::OrIOp>(isEmpty, fits),
            "shape mismatch: index ", index, " is out of range for axis ",
            access.axis, " of size ", access.extent);
  }
}

StructuredConverter::Output StructuredConverter::classify(unsigned result) {
  OpOperand *operand = op.getDpsInitOperand(result);
  Output output{operand, maps[operand->getOperandNumber()], std::nullopt};
  if (isBijective(op, *operand))
    return output;
  llvm::SmallBitVector repeating = getRepeatingLoops(op, *operand);
  output.reduction = slice.matchReduction(result);
  if (output.reduction) {
    output.widened =
        isNarrowFloat(getElementTypeOrSelf(operand->get())) &&
        llvm::is_contained({AtomicRMWKind::addf, AtomicRMWKind::mulf},
                           output.reduction->kind);
  } else if (repeating.any()) {
    output.ordered = true;
    orderedLoops |= repeating;
  }
  return output;
}

Value StructuredConverter::buildInit(const Output &output) {
  Value init = output.operand->get();
  if (output.widened)
    return b.convert(init, b.getF32Type());
  if (!isBijective(op, *output.operand))
    return init;
  Extents shape;
  for (AffineExpr expr : output.map.getResults())
    shape.push_back(isa<AffineDimExpr>(expr)
                        ? extents[cast<AffineDimExpr>(expr).getPosition()]
                        : b.getIndexAttr(1));
  return b.empty(shape, getElementTypeOrSelf(init));
}

/// The GEMM takes only `out += a * b` on `f32` or `f64` elements. If the op is
/// `out += f(a) * g(b)` and each factor is reused along some loop, as with
/// casts between precisions, this computes the factors beforehand.
void StructuredConverter::prepareContraction() {
  if (outputs.size() != 1 || !outputs.front().reduction)
    return;
  for (auto [factor, input] : slice.matchContraction()) {
    Type type = outputs.front().widened
                    ? b.getF32Type()
                    : getElementTypeOrSelf(outputs.front().operand->get());
    Value argument = op.getMatchingBlockArgument(input);
    Value tensor = input->get();
    auto buildElement = [&](ValueRange indices) {
      IRMapping mapping;
      mapping.map(argument, b.read(tensor, indices));
      slice.clone(b, mapping, factor);
      return convertScalarToDtype(b, b.getLoc(), mapping.lookup(factor), type,
                                  /*isUnsignedCast=*/false);
    };
    if (factor != argument || factor.getType() != type)
      tensor = b.map(b.getExtents(tensor), type, buildElement);
    factors.push_back({tensor, maps[input->getOperandNumber()]});
  }
}

/// Orders the loops from outermost to innermost, to follow the memory layout of
/// the largest operand.
SmallVector<unsigned> StructuredConverter::orderLoops() {
  auto getSize = [&](unsigned loop) {
    return getConstantIntValue(extents[loop])
        .value_or(kernel::CostModel::typicalExtent);
  };
  // An output wins a tie, so that a map's store is indexed by the induction
  // variables in order.
  AffineMap leader;
  double mostPoints = -1;
  for (auto [operand, map] : llvm::zip_equal(op->getOpOperands(), maps)) {
    if (op.isDpsInput(&operand) && !slice.reads(operand))
      continue;
    double points = 1;
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      if (map.isFunctionOfDim(loop))
        points *= static_cast<double>(std::max<int64_t>(getSize(loop), 1));
    if (points >= mostPoints)
      std::tie(mostPoints, leader) = std::pair(points, map);
  }

  // Of the loops that index one axis, the longest goes innermost, since it
  // vectorizes best.
  SmallVector<std::pair<int, int64_t>> keys(op.getNumLoops(), {-1, 0});
  auto order = llvm::to_vector(llvm::seq(op.getNumLoops()));
  for (unsigned loop : order)
    for (auto [axis, expr] : llvm::enumerate(leader.getResults()))
      if (expr.isFunctionOfDim(loop))
        keys[loop] = {axis, getSize(loop)};
  llvm::sort(order, [&](unsigned lhs, unsigned rhs) {
    return std::pair(keys[lhs], lhs) < std::pair(keys[rhs], rhs);
  });
  // Ordered loops keep their order among themselves.
  auto next = orderedLoops.set_bits_begin();
  for (unsigned &loop : order)
    if (orderedLoops.test(loop))
      loop = *next++;
  return order;
}

LogicalResult StructuredConverter::buildBody(ValueRange point,
                                             ValueRange dests) {
  for (const Access &access : uncheckedAccesses)
    checkIndex(b, evaluate(b, access.expr, point), access.axis, access.extent);
  if (!factors.empty()) {
    Value lhs = b.read(factors[0].tensor, evaluate(b, factors[0].map, point));
    Value rhs = b.read(factors[1].tensor, evaluate(b, factors[1].map, point));
    Value product = arith::MulFOp::create(b, lhs, rhs);
    b.store(AtomicRMWKind::addf, product, dests[0],
            evaluate(b, outputs[0].map, point));
    return success();
  }

  IRMapping mapping;
  SmallVector<Value> roots;
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (!slice.reads(*input))
      continue;
    AffineMap map = maps[input->getOperandNumber()];
    mapping.map(op.getMatchingBlockArgument(input),
                b.read(input->get(), evaluate(b, map, point)));
  }
  for (auto [result, output, dest] :
       llvm::zip_equal(slice.getOutputs(), outputs, dests)) {
    if (output.reduction) {
      llvm::append_range(roots, output.reduction->getSources());
      continue;
    }
    roots.push_back(slice.getYielded(result));
    if (!slice.reads(*output.operand))
      continue;
    SmallVector<Value> indices = evaluate(b, output.map, point);
    mapping.map(op.getMatchingBlockArgument(output.operand),
                output.ordered ? Value(memref::LoadOp::create(b, dest, indices))
                               : b.read(output.operand->get(), indices));
  }

  Block *body = b.getInsertionBlock();
  Operation *lastRead = body->empty() ? nullptr : &body->back();
  slice.clone(b, mapping, roots, [&](unsigned loop) { return point[loop]; });
  SmallVector<Operation *> cloned(llvm::make_pointer_range(llvm::make_range(
      lastRead ? std::next(lastRead->getIterator()) : body->begin(),
      body->end())));

  for (auto [result, output, dest] :
       llvm::zip_equal(slice.getOutputs(), outputs, dests)) {
    const std::optional<Reduction> &reduction = output.reduction;
    Value value = reduction ? reduction->buildTerm(b, mapping)
                            : mapping.lookupOrDefault(slice.getYielded(result));
    if (output.widened)
      value = arith::ExtFOp::create(b, b.getF32Type(), value);
    b.store(reduction ? reduction->kind : AtomicRMWKind::assign, value, dest,
            evaluate(b, output.map, point));
  }
  return convertOps(cloned, b.state, OutOfRange::ReadsZero);
}

FailureOr<SmallVector<Value>>
StructuredConverter::buildResults(ValueRange inits) {
  auto isInjective = [&] {
    return outputs[0].map.isProjectedPermutation(/*allowZeroInResults=*/true) ||
           transposeConvolution(b, extents, factors, inits[0], outputs[0].map);
  };
  if (!factors.empty() && uncheckedAccesses.empty() &&
      (!b.state.isPortable || isInjective()))
    if (Value sums = b.tryContraction(
            extents, {factors[0].tensor, factors[1].tensor, inits[0]},
            {factors[0].map, factors[1].map, outputs[0].map}))
      return SmallVector{sums};

  SmallVector<unsigned> order = orderLoops();
  Extents box;
  SmallVector<int64_t> ordered;
  for (auto [position, loop] : llvm::enumerate(order)) {
    box.push_back(extents[loop]);
    if (orderedLoops.test(loop))
      ordered.push_back(static_cast<int64_t>(position));
  }
  LogicalResult status = success();
  auto fillBody = [&](ValueRange inductionVars, ValueRange dests) {
    SmallVector<Value> point(order.size());
    for (auto [loop, inductionVar] : llvm::zip_equal(order, inductionVars))
      point[loop] = inductionVar;
    status = buildBody(point, dests);
  };
  SmallVector<Value> results = b.nest(box, inits, fillBody, ordered);
  if (failed(status))
    return failure();
  return results;
}

/// Whether upstream's transforms give the op the meaning that it has here.
bool StructuredConverter::isPortable() {
  auto isPlain = [](Operation &inner) {
    return isMemoryEffectFree(&inner) && !inner.getNumRegions() &&
           llvm::none_of(inner.getOperandTypes(), llvm::IsaPred<TensorType>);
  };
  return uncheckedAccesses.empty() && llvm::all_of(*op.getBlock(), isPlain) &&
         llvm::all_of(outputs, [&](const Output &output) {
           return !output.widened && !output.ordered &&
                  output.map.isProjectedPermutation() &&
                  llvm::all_of(output.map.getResults(), [&](AffineExpr expr) {
                    return linalg::isParallelIterator(
                        op.getIteratorTypesArray()[cast<AffineDimExpr>(expr)
                                                       .getPosition()]);
                  });
         });
}

LogicalResult StructuredConverter::run() {
  findExtents();
  if (auto fill = dyn_cast<linalg::FillOp>(*op);
      fill && fill.value().getType() == getElementTypeOrSelf(fill.output()))
    return replaceUnlessPortable(b, b.splat(extents, fill.value()));

  orderedLoops.resize(op.getNumLoops());
  SmallVector<Value> inits;
  for (unsigned result : slice.getOutputs())
    inits.push_back(buildInit(outputs.emplace_back(classify(result))));
  if (b.state.isPortable && isPortable())
    return success();
  prepareContraction();
  FailureOr<SmallVector<Value>> built = buildResults(inits);
  if (failed(built))
    return failure();

  SmallVector<Value> results = op.getDpsInits();
  for (auto [result, value] : llvm::zip_equal(slice.getOutputs(), *built))
    results[result] = b.convert(value, getElementTypeOrSelf(results[result]));
  return replace(b, results);
}

LogicalResult upstream::convertStructured(NestBuilder &b, linalg::LinalgOp op) {
  if (!op.hasPureTensorSemantics())
    return op.emitOpError("cannot be compiled on both tensors and memrefs");
  if (op.getLoopsToShapesMap().getNumSymbols() != 0)
    return op.emitOpError("cannot be compiled with symbols in its maps");
  return StructuredConverter(b, op).run();
}
