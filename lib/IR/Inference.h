//===- Inference.h - Checks arguments and infers result types ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_IR_INFERENCE_H
#define AUTODIFF_LIB_IR_INFERENCE_H

#include "autodiff/IR/Shapes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::autodiff {

constexpr int64_t kDynamic = ShapedType::kDynamic;

/// A set of element types.
enum class Elements : uint8_t {
  Bool = 1,
  Integer = 2,
  Half = 4,
  /// The floats that can be part of a complex number.
  Part = 8,
  Complex = 16,
  Float = Half | Part,
  Inexact = Float | Complex,
  Real = Integer | Float,
  Number = Real | Complex,
  Ordered = Bool | Real,
  Any = Bool | Number,
};

/// How an elementwise op's result relates to its operands' element type.
enum class Yields : uint8_t { Same, Bool, Real, Complex, Chosen };

/// The extents of a tensor whose last two axes are matrices.
struct Matrices {
  /// The batch extents followed by `each`.
  SmallVector<int64_t> of(ArrayRef<int64_t> each) const {
    return llvm::to_vector(llvm::concat<const int64_t>(batch, each));
  }

  SmallVector<int64_t> batch;
  int64_t rows, columns;
};

/// The type of the magnitude of a `type`.
inline Type getRealType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

/// The lesser of two extents, if that is known.
inline int64_t getLesser(int64_t a, int64_t b) {
  return ShapedType::isDynamic(a) || ShapedType::isDynamic(b)
             ? ShapedType::kDynamic
             : std::min(a, b);
}

/// The context of one op's `infer` method, which both verifies the op and
/// infers its result types. A failed check emits an error if there is a
/// location, and is silent otherwise. An operand may have any type until it has
/// been checked.
class Inference {
public:
  /// `written` holds the result types that the IR or the builder's caller gave,
  /// if any.
  Inference(std::optional<Location> loc, StringRef opName, TypeRange written)
      : loc(loc), opName(opName), written(written) {}

  template <typename... Args>
  LogicalResult error(Args &&...args) {
    return emitOptionalError(loc, "'", opName, "' op ",
                             std::forward<Args>(args)...);
  }

  LogicalResult checkElementType(Type type, Elements elements);
  LogicalResult checkTensorOrScalar(Value value,
                                    Elements elements = Elements::Any);
  LogicalResult checkTensor(Value value, Elements elements = Elements::Any);
  /// Checks tensors that must have one element type.
  LogicalResult checkTensors(ValueRange values,
                             Elements elements = Elements::Any);
  LogicalResult checkSameElementType(ValueRange values);
  LogicalResult checkIndices(Value indices);
  /// Checks that `value`, which the error calls `what`, is an `index`.
  LogicalResult checkIndex(StringRef what, Value value);
  /// Checks that `value`, which the error calls `what`, may have `shape`.
  LogicalResult checkShape(StringRef what, Value value,
                           ArrayRef<int64_t> shape);
  LogicalResult checkAxis(int64_t axis, int64_t rank);
  /// Checks axes that may not repeat.
  LogicalResult checkAxes(ArrayRef<int64_t> axes, int64_t rank);
  /// Checks that `from` can broadcast to exactly `to`.
  LogicalResult checkBroadcastsTo(ArrayRef<int64_t> from, ArrayRef<int64_t> to);

  /// The statically known entries of the shape operand `shape`. Fails if one is
  /// below `least`.
  FailureOr<SmallVector<int64_t>> readShape(Value shape, int64_t least = 0);
  FailureOr<Matrices> readMatrices(Value a, Elements elements,
                                   bool isSquare = false);
  /// The element type written for the result.
  FailureOr<Type> readChosenElementType();
  FailureOr<SmallVector<int64_t>> broadcast(ArrayRef<int64_t> a,
                                            ArrayRef<int64_t> b);

  /// What is left of `shape` after a reduction.
  FailureOr<SmallVector<int64_t>> reduce(ArrayRef<int64_t> shape,
                                         std::optional<ArrayRef<int64_t>> axes,
                                         bool keepDims,
                                         bool needsElement = false);
  /// The first result type as written, or null.
  Type getWritten() const {
    return written.empty() ? nullptr : written.front();
  }

  /// Adds a result. Always succeeds.
  LogicalResult yield(Type type);
  LogicalResult yield(ArrayRef<int64_t> shape, Type elementType);
  /// Adds a result with the element type of `like`.
  LogicalResult yield(ArrayRef<int64_t> shape, Value like) {
    return yield(shape, getElementTypeOrSelf(like));
  }
  /// Adds the result of broadcasting `operands`, which must have been checked.
  LogicalResult yieldBroadcast(ValueRange operands, Type elementType);
  /// All of `infer` for an elementwise op whose operands have one element type.
  LogicalResult elementwise(ValueRange operands, Elements elements,
                            Yields yields);

  /// All of `infer` for an op that works along `axis` and keeps the type of
  /// `x`.
  LogicalResult alongAxis(Value x, int64_t axis, Elements elements);

  /// All of `infer` for an op that takes three diagonals and then matrices.
  LogicalResult tridiagonal(ValueRange operands, Elements elements);

  ArrayRef<Type> getResults() const { return results; }
  /// Checks `types` against the inferred results. An empty list is filled in,
  /// and an unranked type gets the inferred one.
  LogicalResult refine(SmallVectorImpl<Type> &types);

private:
  std::optional<Location> loc;
  StringRef opName;
  TypeRange written;
  SmallVector<Type, 2> results;
};

/// Whether one value can have both types: they differ at most in which extents
/// are static.
bool areCompatible(Type a, Type b);

/// Whether two extents can be equal at run time.
inline bool mayBeEqual(int64_t a, int64_t b) {
  return a == b || ShapedType::isDynamic(a) || ShapedType::isDynamic(b);
}

/// A shape as errors show it: `[2, ?]`.
std::string formatShape(ArrayRef<int64_t> shape);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_IR_INFERENCE_H
