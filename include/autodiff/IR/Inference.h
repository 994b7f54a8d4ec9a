//===- Inference.h - Shape functions ----------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each op has one shape function, `infer`, which checks its operands and gives
// the extents of its results. The verifier, type inference, `ExtentAnalysis`,
// the run-time checks and `reifyResultShapes` all run that function, each with
// its own kind of `Inference`.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_INFERENCE_H
#define AUTODIFF_IR_INFERENCE_H

#include "autodiff/IR/Dim.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/TypeUtilities.h"

#include <variant>

namespace mlir::autodiff {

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
  Dims of(ArrayRef<Dim> each) const {
    return llvm::to_vector<4>(llvm::concat<const Dim>(batch, each));
  }

  Dims batch;
  Dim rows = 0, columns = 0;
};

/// The type of the magnitude of a `type`.
inline Type getRealType(Type type) {
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

/// What a shape function computes with. This class knows what types and
/// constants show, so it verifies an op and infers its result types. A subclass
/// gives dynamic extents a meaning by overriding the virtual methods.
///
/// A failed check is recorded, and the function goes on with a placeholder.
/// Only the first failure is reported, and only if there is a location. An
/// operand may have any type until it has been checked.
class Inference {
public:
  /// `written` holds the result types that the IR or the builder's caller gave,
  /// if any.
  Inference(std::optional<Location> loc, StringRef opName, TypeRange written)
      : loc(loc), opName(opName), written(written) {}
  virtual ~Inference() = default;

  /// Records an error. `error` also returns it, to end the shape function.
  void fail(const auto &...args) {
    if (!std::exchange(isFailure, true))
      std::ignore = emitOptionalError(loc, "'", opName, "' op ", args...);
  }
  LogicalResult error(const auto &...args) {
    fail(args...);
    return failure();
  }
  bool hasFailed() const { return isFailure; }

  //===--------------------------------------------------------------------===//
  // Types and attributes
  //===--------------------------------------------------------------------===//

  void checkElementType(Type type, Elements elements);
  void checkSameElementType(ValueRange values);
  /// Checks tensors that must have one element type.
  void checkTensors(ValueRange values, Elements elements = Elements::Any);
  /// Checks axes that may not repeat.
  void checkAxes(ArrayRef<int64_t> axes, int64_t rank);
  /// Checks `axis`, and returns it counted from the start.
  int64_t readAxis(int64_t axis, int64_t rank);
  /// The element type written for the result.
  Type readChosenElementType();
  /// The first result type as written, or null.
  Type getWritten() const {
    return written.empty() ? nullptr : written.front();
  }

  //===--------------------------------------------------------------------===//
  // Operands. Each `read` method checks one, and returns its extents or value.
  //===--------------------------------------------------------------------===//

  Dims readTensorOrScalar(Value value, Elements elements = Elements::Any);
  Dims readTensor(Value value, Elements elements = Elements::Any);
  Dims readIndices(Value indices);
  Matrices readMatrices(Value a, Elements elements, bool isSquare = false);
  /// Reads an `index`, which the error calls `what`.
  Dim readIndex(StringRef what, Value value);
  /// The entries of a shape operand, whatever their sign.
  Dims readEntries(Value shape);
  /// The entries of a shape operand, which must not be negative.
  Dims readShape(Value shape);

  /// The extents of a value, unchecked. A scalar has none.
  virtual Dims getDims(Value value);
  /// The number of entries of a sparse tensor.
  virtual Dim getNumEntries(Value) { return Dim::unknown(); }
  /// Whether `dim` is known not to be negative.
  virtual bool isSize(Dim dim) { return dim.getNumber() >= 0; }

  //===--------------------------------------------------------------------===//
  // Extents. The `parts` of a message are strings, `Dim`s and shapes.
  //===--------------------------------------------------------------------===//

  void check(Dim condition, const auto &...parts) {
    require(condition, [&] { return Message(parts...); });
  }
  /// Checks that two extents are equal, and returns the better known.
  Dim unify(Dim a, Dim b, const auto &...parts) {
    return equate(a, b, [&] { return Message(parts...); });
  }
  /// Checks that two shapes are equal. The result has the rank of `a`.
  Dims unifyShapes(Dims a, ArrayRef<Dim> b, const auto &...parts) {
    check(a.size() == b.size(), parts...);
    for (auto [own, other] : llvm::zip(a, b))
      own = unify(own, other, parts...);
    return a;
  }
  /// Checks that `value`, which the error calls `what`, has `shape`.
  Dims checkShape(StringRef what, Value value, const Dims &shape);
  /// Checks that `from` broadcasts to exactly `to`.
  void checkBroadcastsTo(const Dims &from, const Dims &to);
  Dims broadcast(const Dims &a, const Dims &b);
  /// What is left of `shape` after a reduction.
  Dims reduce(const Dims &shape, std::optional<ArrayRef<int64_t>> axes,
              bool keepDims, bool needsElement = false);

  //===--------------------------------------------------------------------===//
  // Results. Each `yield` adds one, and fails if a check has failed.
  //===--------------------------------------------------------------------===//

  /// Adds a result whose extents, if it has any, are those of `type`.
  LogicalResult yield(Type type);
  LogicalResult yield(ArrayRef<Dim> shape, Type elementType,
                      Attribute encoding = {});
  /// Adds a dense result with the element type of `like`.
  LogicalResult yield(ArrayRef<Dim> shape, Value like) {
    return yield(shape, getElementTypeOrSelf(like));
  }
  /// Adds a result with the type and the extents of the tensor `like`.
  LogicalResult yieldLike(Value like);
  /// Adds the result of broadcasting `operands`, which must have been checked.
  LogicalResult yieldBroadcast(ValueRange operands, Type elementType);

  /// These are whole shape functions: of an elementwise op whose operands have
  /// one element type, of an op that works along `axis` and keeps the type of
  /// `x`, and of an op that takes three diagonals and then matrices.
  LogicalResult elementwise(ValueRange operands, Elements elements,
                            Yields yields);
  LogicalResult alongAxis(Value x, int64_t axis, Elements elements);
  LogicalResult tridiagonal(ValueRange operands, Elements elements);

  ArrayRef<Type> getResults() const { return results; }
  ArrayRef<Dims> getResultShapes() const { return shapes; }
  /// Checks `types` against the inferred results. An empty list is filled in,
  /// and an unranked type gets the inferred one.
  LogicalResult refine(SmallVectorImpl<Type> &types);

protected:
  /// The text of an error about extents, with the numbers that it shows.
  struct Message {
    explicit Message(const auto &...all) { (add(all), ...); }
    void add(StringRef text) { parts.emplace_back(text); }
    void add(Dim dim) { parts.emplace_back(dim); }
    void add(const Dims &shape);

    SmallVector<std::variant<StringRef, Dim>> parts;
  };
  using Describe = function_ref<Message()>;

  /// The value of an `index`, and the entries of a shape operand.
  virtual Dim getValue(Value index);
  virtual Dims getEntries(Value shape);
  /// Applies an operator to symbols and numbers, at least one being a symbol.
  virtual Dim compute(Dim::Operator, ArrayRef<Dim>) { return Dim::unknown(); }
  virtual void require(Dim condition, Describe describe);
  virtual Dim equate(Dim a, Dim b, Describe describe);
  /// Requires that `extent` is 1 or `target`.
  virtual void requireFit(Dim extent, Dim target, Describe describe);
  /// Broadcasts two extents.
  virtual Dim combine(Dim a, Dim b, Describe describe);

private:
  friend class Dim;

  std::optional<Location> loc;
  StringRef opName;
  TypeRange written;
  bool isFailure = false;
  SmallVector<Type, 2> results;
  SmallVector<Dims, 1> shapes;
};

/// Whether one value can have both types: they differ at most in which extents
/// are static.
bool areCompatible(Type a, Type b);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_INFERENCE_H
