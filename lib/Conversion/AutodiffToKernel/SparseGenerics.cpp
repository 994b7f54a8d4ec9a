//===- SparseGenerics.cpp - Sparse ops as linalg on encoded tensors -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// For another back end, products, sums and elementwise ops are left to
// upstream's sparsifier. A result has the pattern of its sparse operand, stored
// zeros included, so each body says with a `sparse_tensor` op where it applies.
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

namespace mlir::autodiff::lowering {

namespace {
/// An operand of a `linalg.generic`, and the loop along each of its axes.
struct Operand {
  Value tensor;
  SmallVector<unsigned> loops;
};
} // namespace

/// The dense `operand` as a slice, with the extents that are dynamic in
/// `sparse`. Upstream would otherwise cast `sparse` to static ones, and then
/// refuse that.
static Value hideExtents(Lowering &b, const Operand &operand,
                         const Operand &sparse) {
  Extents sizes = b.getExtents(operand.tensor), given = sizes;
  for (auto [size, loop] : llvm::zip_equal(sizes, operand.loops)) {
    size_t axis = llvm::find(sparse.loops, loop) - sparse.loops.begin();
    if (axis < sparse.loops.size() && isa<Attribute>(size))
      size = tensor::getMixedSize(b, b.getLoc(), sparse.tensor, axis);
  }
  if (sizes == given)
    return operand.tensor;
  return tensor::ExtractSliceOp::create(
      b, operand.tensor, Extents(sizes.size(), b.index(0)), sizes,
      Extents(sizes.size(), b.index(1)));
}

/// A copy of the dense `tensor`. `--sparsifier` first fuses and refines types,
/// and may then refuse what that made of a sparse op. Neither gets past a copy.
static Value shield(Lowering &b, Value tensor) {
  if (!tensor.getDefiningOp())
    return tensor;
  return bufferization::AllocTensorOp::create(
      b, cast<RankedTensorType>(tensor.getType()), ValueRange(), tensor);
}

static Operand shield(Lowering &b, const Operand &operand) {
  return {shield(b, operand.tensor), operand.loops};
}

/// Builds a `linalg.generic` whose output is the last of `operands`.
static Value buildGeneric(Lowering &b, unsigned numLoops,
                          ArrayRef<Operand> operands, ElementFn body) {
  const Operand &sparse = *llvm::find_if(operands, [](const Operand &operand) {
    return isSparse(operand.tensor);
  });
  SmallVector<Value> tensors;
  SmallVector<AffineMap> maps;
  for (const Operand &operand : operands) {
    tensors.push_back(isSparse(operand.tensor)
                          ? operand.tensor
                          : hideExtents(b, operand, sparse));
    maps.push_back(AffineMap::getMultiDimMapWithTargets(numLoops, operand.loops,
                                                        b.getContext()));
  }
  SmallVector<utils::IteratorType> iterators(numLoops,
                                             utils::IteratorType::reduction);
  for (unsigned loop : operands.back().loops)
    iterators[loop] = utils::IteratorType::parallel;
  Value init = tensors.pop_back_val();
  Value result = linalg::GenericOp::create(
                     b, init.getType(), tensors, init, maps, iterators,
                     [&](OpBuilder &, Location, ValueRange elements) {
                       linalg::YieldOp::create(b, body(elements));
                     })
                     .getResult(0);
  Value whole = operands.back().tensor;
  if (!isSparse(whole) && (operands.back().loops.size() == numLoops ||
                           !ShapedType::isStaticShape(getShape(sparse.tensor))))
    result = shield(b, result);
  if (init == whole)
    return result;
  auto slice = init.getDefiningOp<tensor::ExtractSliceOp>();
  return tensor::InsertSliceOp::create(
      b, result, whole, slice.getMixedOffsets(), slice.getMixedSizes(),
      slice.getMixedStrides());
}

static void fillRegion(Lowering &b, Region &region, TypeRange types,
                       ElementFn body) {
  OpBuilder::InsertionGuard guard(b);
  Block *block = b.createBlock(&region, {}, types,
                               SmallVector<Location>(types.size(), b.getLoc()));
  sparse_tensor::YieldOp::create(b, body(block->getArguments()));
}

/// `function` of one or two `elements`, where they are all stored.
static Value applyWhereStored(Lowering &b, ValueRange elements, Type type,
                              ElementFn function) {
  Operation *op = elements.size() == 1
                      ? sparse_tensor::UnaryOp::create(b, type, elements[0])
                      : &*sparse_tensor::BinaryOp::create(b, type, elements[0],
                                                          elements[1]);
  fillRegion(b, op->getRegion(0), elements.getTypes(), function);
  return op->getResult(0);
}

/// The stored `element` in the type of computation, conjugated if need be.
static Scalar prepare(Lowering &b, Value element, bool isConjugated = false) {
  Type type = getComputeType(element.getType());
  if (type == element.getType() && !(isConjugated && isa<ComplexType>(type)))
    return {b, element};
  return {b, applyWhereStored(b, element, type, [&](ValueRange stored) {
            Scalar x = Scalar(b, stored[0]).widen();
            return isConjugated ? conj(x) : x;
          })};
}

/// The dense matrix or vector `tensor`, or its adjoint, at `loops`.
static Operand getFactor(Lowering &b, Value tensor, bool isAdjoint,
                         SmallVector<unsigned> loops) {
  Type type = getComputeType(getElementTypeOrSelf(tensor));
  loops.truncate(getRank(tensor));
  if (isAdjoint)
    std::reverse(loops.begin(), loops.end());
  if (isAdjoint && isa<ComplexType>(type))
    tensor = b.elementwise(tensor, type,
                           [](ArrayRef<Scalar> z) { return conj(z[0]); });
  return {b.widen(tensor), loops};
}

/// Builds `function` of the `inputs` where they are all stored. The result has
/// the shape and the encoding of the first.
static Value buildMap(Lowering &b, Type element, SmallVector<Operand> inputs,
                      ElementFn function) {
  Value like = inputs[0].tensor;
  auto type = cast<RankedTensorType>(like.getType()).clone(element);
  inputs.push_back(
      {allocateEncoded(b, type, tensor::getMixedSizes(b, b.getLoc(), like)),
       inputs[0].loops});
  return buildGeneric(b, type.getRank(), inputs, [&](ValueRange elements) {
    return applyWhereStored(b, elements.drop_back(), type.getElementType(),
                            function);
  });
}

/// The sparsifier computes wrong values for a sparse result with such axes.
static bool hasDenseAxes(const Sparse &a) {
  return a.format.axes.size() < a.shape.size();
}

static SmallVector<unsigned> getAllLoops(const Sparse &a) {
  return llvm::to_vector(llvm::seq<unsigned>(a.shape.size()));
}

/// The dense `tensor`, which broadcasts to `a`, without its axes of extent 1.
/// If only the run time knows whether an axis is broadcast, a vector is
/// stretched to the extent of `a`. A matrix could become huge, so then there is
/// no result.
static std::optional<Operand> alignWith(Lowering &b, Value tensor,
                                        const Sparse &a) {
  Extents own = b.getExtents(tensor), kept, wanted;
  SmallVector<unsigned> loops;
  for (auto [axis, extent] : llvm::enumerate(own)) {
    if (isOneInteger(extent))
      continue;
    loops.push_back(a.shape.size() - own.size() + axis);
    kept.push_back(extent);
    wanted.push_back(b.state.known.find(a.shape[loops.back()]));
  }
  if (kept != wanted && kept.size() > 1)
    return std::nullopt;
  return Operand{b.broadcastTo(b.reshape(tensor, kept), wanted), loops};
}

Value buildEncodedProduct(Lowering &b, SparseMatmulOp op, Value zeros) {
  Operand matrix{encode(b, op.getA()), {0, 1}},
      dense = getFactor(b, op.getB(), op.getAdjointB(), {1, 2}),
      sums = getFactor(b, zeros, /*isAdjoint=*/false, {0, 2});
  if (op.getAdjointA())
    std::swap(matrix.loops[0], matrix.loops[1]);
  return buildGeneric(
      b, getRank(zeros) + 1, {matrix, dense, sums}, [&](ValueRange x) {
        Scalar term = prepare(b, x[0], op.getAdjointA()) * Scalar(b, x[1]);
        return Scalar(b, x[2]) + term;
      });
}

/// Sums into a tensor of stored zeros. That keeps the pattern, which sums into
/// an empty tensor would lose if the inner extent is 0.
Value buildEncodedSddmm(Lowering &b, SddmmOp op) {
  Type type = getComputeType(b.getResultElementType());
  Scalar zero(b, type, 0);
  Value zeros = tryAssembleZeros(b, op.getLike(), type);
  if (!zeros)
    zeros = buildMap(b, type, {{encode(b, op.getLike()), {0, 1}}},
                     [&](ValueRange) { return Scalar(b, type, 0); });
  Operand left = shield(b, getFactor(b, op.getA(), op.getAdjointA(), {0, 2})),
          right = shield(b, getFactor(b, op.getB(), op.getAdjointB(), {2, 1}));
  return buildGeneric(b, 3, {left, right, {zeros, {0, 1}}}, [&](ValueRange x) {
    Value term = applyWhereStored(b, x[2], type, [&](ValueRange) {
      return Scalar(b, x[0]) * Scalar(b, x[1]);
    });
    auto sum = sparse_tensor::ReduceOp::create(b, type, x[2], term, zero);
    fillRegion(b, sum.getRegion(), {type, type}, [&](ValueRange pair) {
      return Scalar(b, pair[0]) + Scalar(b, pair[1]);
    });
    return sum.getResult();
  });
}

Value tryEncodedSum(Lowering &b, SparseSumToShapeOp op) {
  Sparse a(b, op.getA());
  Type type = getComputeType(b.getResultElementType());
  std::optional<Operand> sums =
      alignWith(b, b.splat(b.getResultShape(), Scalar(b, type, 0)), a);
  if (!sums)
    return nullptr;
  Value result = buildGeneric(
      b, a.shape.size(), {{encode(b, op.getA()), getAllLoops(a)}, *sums},
      [&](ValueRange x) { return Scalar(b, x[1]) + prepare(b, x[0]); });
  Extents shape = b.getResultShape(), kept = shape;
  llvm::erase_if(kept, isOneInteger);
  return b.reshape(sumToShape(b, result, kept), shape);
}

Value tryEncodedSample(Lowering &b, SparseSampleOp op) {
  Sparse like(b, op.getLike());
  std::optional<Operand> dense = alignWith(b, op.getDense(), like);
  if (!dense || hasDenseAxes(like))
    return nullptr;
  return buildMap(
      b, getElementTypeOrSelf(op.getDense()),
      {{encode(b, op.getLike()), getAllLoops(like)}, shield(b, *dense)},
      [](ValueRange x) { return x[1]; });
}

//===----------------------------------------------------------------------===//
// Elementwise ops
//===----------------------------------------------------------------------===//

namespace {
/// The maps that compute an array of values from those of encoded tensors.
class MapTree {
public:
  MapTree(Lowering &b, const Sparse &a, RankedTensorType type)
      : b(b), a(a), type(type) {}

  /// Adds the maps and the encoded tensors behind `values`.
  bool match(Value values);
  /// Builds `values`, which has been matched, as an encoded tensor.
  Value build(Value values);

private:
  SetVector<Value> findLeaves(Value values);
  Value clone(Value values, IRMapping &elements);

  Lowering &b;
  const Sparse &a;
  RankedTensorType type;
  /// The arrays that each map reads.
  DenseMap<Value, SetVector<Value>> operands;
  /// The encoded tensor that has each array as its values, if there is one yet.
  DenseMap<Value, Value> encoded;
};
} // namespace

bool MapTree::match(Value values) {
  constexpr size_t kMostMaps = 32;
  values = skipCasts(values);
  if (auto [source, pattern] = b.shared.decoded.lookup(values); source) {
    encoded[values] = source;
    return pattern == skipCasts(a.stored.back()) &&
           cast<RankedTensorType>(source.getType())
                   .clone(type.getElementType()) == type;
  }
  auto nest = values.getDefiningOp<kernel::NestOp>();
  kernel::StoreOp store = nest ? kernel::matchMap(nest) : nullptr;
  if (!store || !llvm::equal(store.getIndices(), nest.getInductionVars()) ||
      operands.size() > kMostMaps)
    return false;
  if (!operands.try_emplace(values).second)
    return true;
  // Only whole reads may use the indices, which number entries.
  auto isIndex = [&](Value value) {
    return llvm::is_contained(nest.getInductionVars(), value);
  };
  return !isIndex(store.getValue()) &&
         llvm::all_of(*nest.getBody(), [&](Operation &op) {
           auto read = dyn_cast<tensor::ExtractOp>(op);
           if (read &&
               llvm::equal(read.getIndices(), nest.getInductionVars())) {
             operands[values].insert(skipCasts(read.getTensor()));
             return match(read.getTensor());
           }
           return &op == store ||
                  (isMemoryEffectFree(&op) && !op.getNumRegions() &&
                   llvm::none_of(op.getOperands(), isIndex));
         });
}

/// The nearest arrays behind `values` that have encoded tensors.
SetVector<Value> MapTree::findLeaves(Value values) {
  SetVector<Value> reached;
  reached.insert(values);
  for (size_t i = 0; i < reached.size(); ++i)
    if (!encoded.contains(reached[i]))
      reached.insert_range(operands[reached[i]]);
  reached.remove_if([&](Value array) { return !encoded.contains(array); });
  return reached;
}

/// Builds one element of `values`. `elements` has one for each of its leaves.
Value MapTree::clone(Value values, IRMapping &elements) {
  values = skipCasts(values);
  if (Value known = elements.lookupOrNull(values))
    return known;
  auto nest = values.getDefiningOp<kernel::NestOp>();
  kernel::StoreOp store = kernel::matchMap(nest);
  IRMapping mapping;
  for (Operation &op : *nest.getBody()) {
    auto read = dyn_cast<tensor::ExtractOp>(op);
    if (read && llvm::equal(read.getIndices(), nest.getInductionVars()))
      mapping.map(read.getResult(), clone(read.getTensor(), elements));
    else if (&op != store)
      b.clone(op, mapping);
  }
  elements.map(values, mapping.lookupOrDefault(store.getValue()));
  return elements.lookup(values);
}

Value MapTree::build(Value values) {
  SetVector<Value> leaves = findLeaves(values);
  // Upstream's ops combine at most two stored elements.
  if (leaves.size() > 2) {
    for (Value operand : operands.lookup(values))
      if (Value part = encoded.contains(operand) ? nullptr : build(operand))
        encoded[operand] = part;
    leaves = findLeaves(values);
  }
  if (leaves.empty() || leaves.size() > 2)
    return nullptr;
  auto inputs = llvm::map_to_vector(leaves, [&](Value leaf) {
    return Operand{encoded[leaf], getAllLoops(a)};
  });
  return buildMap(b, getElementTypeOrSelf(values), inputs, [&](ValueRange x) {
    IRMapping elements;
    elements.map(leaves.getArrayRef(), x);
    return clone(values, elements);
  });
}

Value tryEncodedMap(Lowering &b, const Sparse &a, RankedTensorType type) {
  MapTree tree(b, a, type);
  if (hasDenseAxes(a) || !tree.match(a.values))
    return nullptr;
  return tree.build(skipCasts(a.values));
}

} // namespace mlir::autodiff::lowering
