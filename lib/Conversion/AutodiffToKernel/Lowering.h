//===- Lowering.h - Builds the nests that replace one op --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H

#include "KnownExtents.h"
#include "Scalar.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/IR/TypeUtilities.h"

#include <functional>

namespace mlir::autodiff::lowering {

using kernel::Extents;
using Indices = SmallVector<Value>;
using ElementFn = function_ref<Scalar(ValueRange indices)>;

/// The text of a run-time error, and the indices that it shows.
struct Message {
  void append(StringRef part);
  void append(int64_t number) { text += std::to_string(number); }
  void append(OpFoldResult index);
  void append(const Extents &shape);

  std::string text;
  SmallVector<Value> values;
};

/// What the lowerings of all the ops of a module share.
struct Shared {
  SparseProducts sparseProducts = SparseProducts::Scatter;
  bool parallelScans = false;
  /// A cache of the arrays that `derive` computes from a sparse tensor's
  /// arrays. The key is the source array and a name for the purpose.
  DenseMap<std::pair<Value, StringRef>, SmallVector<Value>> derived;
};

/// A builder that inserts before the op being lowered. Any method that takes a
/// tensor also accepts a scalar, as a tensor of rank 0.
class Lowering : public ImplicitLocOpBuilder {
public:
  Lowering(Operation *op, KnownExtents &known, Shared &shared)
      : ImplicitLocOpBuilder(op->getLoc(), op), shared(shared), op(op),
        known(known) {}
  /// Builds where `other` does, but its checks blame `op`.
  Lowering(Lowering &other, Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), other), shared(other.shared), op(op),
        known(other.known) {}

  Shared &shared;

  Operation *getOp() const { return op; }
  Type getResultElementType() const;

  /// Replaces the op by `results`. An extent that is static only in the op's
  /// result type is checked at run time.
  void replaceOp(ValueRange results);
  /// Casts `value` to `type`, with the same checks as `replaceOp`.
  Value castToType(Value value, Type type);

  //===--------------------------------------------------------------------===//
  // Extents
  //===--------------------------------------------------------------------===//

  Index index(OpFoldResult value) { return {*this, value}; }
  Index index(int64_t value) { return {*this, value}; }

  Extents getExtents(Value tensor);

  /// The entries of a shape operand, unchecked.
  Extents readEntries(Value shape);
  /// The entries of a shape operand, checked not to be negative.
  Extents readShape(Value shape);
  /// Like `readShape`, but also checks that a dense tensor of this shape is not
  /// too large. If the tensor is fused away, no allocation would catch an
  /// overflow of its indices.
  Extents readDenseShape(Value shape);
  /// Whether `index` is known to be an extent, and so not negative.
  bool isExtent(OpFoldResult index) const;
  Value buildShape(const Extents &shape);

  /// Checks that `a` and `b` broadcast together, and returns the resulting
  /// shape.
  Extents broadcast(const Extents &a, const Extents &b);

  //===--------------------------------------------------------------------===//
  // Checks
  //===--------------------------------------------------------------------===//

  /// Fails the call unless `condition` holds. The `parts` of the message are
  /// strings, numbers, indices and shapes.
  template <typename... Parts>
  void check(Value condition, const Parts &...parts) {
    buildCheck(condition, describe(parts...));
  }

  /// Checks that two extents are equal, and returns the one to use for both.
  template <typename... Parts>
  OpFoldResult unify(OpFoldResult a, OpFoldResult b, const Parts &...parts) {
    return unifyExtents(a, b, describe(parts...));
  }

  /// Checks that `tensor`, which the error calls `what`, has `shape`.
  void checkShape(StringRef what, Value tensor, const Extents &shape);
  /// Checks that `from` broadcasts to exactly `to`.
  void checkBroadcastsTo(const Extents &from, const Extents &to);

  //===--------------------------------------------------------------------===//
  // Elements
  //===--------------------------------------------------------------------===//

  Scalar read(Value tensor, ValueRange indices);
  /// Reads `tensor` as if it were broadcast to `shape`.
  Scalar readBroadcast(Value tensor, ValueRange indices, const Extents &shape);
  /// Maps `indices` in the broadcast shape `to` back to indices in the original
  /// shape `from`.
  Indices unbroadcast(ValueRange indices, const Extents &to,
                      const Extents &from);
  void store(arith::AtomicRMWKind kind, Value value, Value dest,
             ValueRange indices);

  //===--------------------------------------------------------------------===//
  // Tensors
  //===--------------------------------------------------------------------===//

  Value empty(const Extents &shape, Type elementType);
  Value splat(const Extents &shape, Value scalar);
  Value reshape(Value tensor, const Extents &shape);
  Value map(const Extents &shape, Type elementType, ElementFn element);
  /// Builds a nest over `loops` whose `body` updates `init`, and returns its
  /// result.
  Value update(Value init, const Extents &loops,
               function_ref<void(ValueRange indices, Value dest)> body,
               ArrayRef<int64_t> ordered = {});

  /// `function` of the elements of `operands`, which broadcast. The result is a
  /// scalar if they all are.
  Value elementwise(ValueRange operands, Type elementType,
                    function_ref<Scalar(ArrayRef<Scalar>)> function);
  Value convert(Value tensor, Type elementType);
  /// `tensor` in the element type that `getComputeType` gives.
  Value widen(Value tensor);
  /// Checks that `tensor` broadcasts to `shape`, and broadcasts it.
  Value broadcastTo(Value tensor, const Extents &shape);
  /// Reduces `element` with `kind` over all iterations of `loops`, to a scalar.
  Scalar reduceAll(arith::AtomicRMWKind kind, Type type, const Extents &loops,
                   ElementFn element);

  using Values = SmallVector<Value>;
  /// Builds an `scf.if`, whose tensor results have dynamic extents. What the
  /// checks on one side establish is known only on that side.
  Values branch(Value condition, function_ref<Values()> buildThen,
                function_ref<Values()> buildElse);
  /// Builds an `scf.while` that applies `step` as long as `continues` holds.
  Values loop(ValueRange inits, function_ref<Value(ValueRange)> continues,
              function_ref<Values(ValueRange)> step);
  /// Calls a function of Runtime/Library.h. Each result has a shape and an
  /// element type.
  Values callLibrary(StringRef name, ArrayRef<OpFoldResult> inputs,
                     ArrayRef<std::pair<Extents, Type>> results);

private:
  template <typename... Parts>
  Message describe(const Parts &...parts) {
    Message message;
    (message.append(parts), ...);
    return message;
  }

  void buildCheck(Value condition, const Message &message);
  OpFoldResult unifyExtents(OpFoldResult a, OpFoldResult b,
                            const Message &message);
  void checkFit(OpFoldResult extent, OpFoldResult target,
                const Message &message);
  OpFoldResult broadcastExtents(OpFoldResult a, OpFoldResult b,
                                const Message &message);

  Operation *op;
  KnownExtents &known;
};

/// A sequence is stored as a tensor with spare capacity, the position of its
/// first item in that tensor, and its length.
SmallVector<Type> getSequenceStorageTypes(Type type);
Value castSequence(Lowering &b, Value sequence, Type type);

/// The running sums of `x` along `axis`.
Value buildCumsum(Lowering &b, Value x, int64_t axis, bool exclusive = false,
                  bool reverse = false);

/// The `AutodiffElementType` of `type`, an `i64` or a float or complex number
/// of at least 32 bits, for `callLibrary`.
Index getLibraryType(Lowering &b, Type type);

/// The kind of store that adds to an element of `type`.
arith::AtomicRMWKind getAddKind(Type type);

/// The lowering of each op: a function that returns the op's results.
class LoweringTable {
public:
  using Results = SmallVector<Value, 1>;
  using Function = std::function<Results(Lowering &)>;

  template <typename Op, typename Result>
  void add(Result (*lower)(Lowering &, Op)) {
    functions[TypeID::get<Op>()] = [lower](Lowering &b) {
      if constexpr (std::is_same_v<Result, Value>)
        return Results{lower(b, cast<Op>(b.getOp()))};
      else
        return Results(lower(b, cast<Op>(b.getOp())));
    };
  }

  /// Adds an elementwise op by its formula, a function of one to four scalars.
  /// The formula sees 16-bit floats as `f32`.
  template <typename Op, typename Formula>
  void addFormula(Formula formula) {
    addFormula(TypeID::get<Op>(), +formula);
  }

  const Function *lookup(Operation *op) const;

private:
  void addFormula(TypeID op, Scalar (*formula)(Scalar));
  void addFormula(TypeID op, Scalar (*formula)(Scalar, Scalar));
  void addFormula(TypeID op, Scalar (*formula)(Scalar, Scalar, Scalar));
  void addFormula(TypeID op, Scalar (*formula)(Scalar, Scalar, Scalar, Scalar));

  DenseMap<TypeID, Function> functions;
};

void addBesselOps(LoweringTable &table);
void addComplexOps(LoweringTable &table);
void addElementwiseOps(LoweringTable &table);
void addFactorizationOps(LoweringTable &table);
void addFourierOps(LoweringTable &table);
void addGammaOps(LoweringTable &table);
void addGradientOps(LoweringTable &table);
void addIncompleteOps(LoweringTable &table);
void addIndexingOps(LoweringTable &table);
void addLinearAlgebraOps(LoweringTable &table);
void addNetworkOps(LoweringTable &table);
void addRandomOps(LoweringTable &table);
void addReductionOps(LoweringTable &table);
void addSequenceOps(LoweringTable &table);
void addShapeOps(LoweringTable &table);
void addSparseOps(LoweringTable &table);
void addSparsePatternOps(LoweringTable &table);
void addStatisticsOps(LoweringTable &table);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H
