//===- Lowering.h - Builds the nests that replace one op --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H

#include "../NestBuilder.h"
#include "autodiff/Kernel/Math/Functions.h"

namespace mlir::autodiff::lowering {

using namespace functions;

/// What the lowerings of all the ops of a module share.
struct Shared {
  SparseProducts sparseProducts = SparseProducts::Scatter;
  bool parallelScans = false, sortsScatters = false;
  /// A cache of the arrays that `derive` computes from a sparse tensor's
  /// arrays. The key is the source array and a name for the purpose.
  DenseMap<std::pair<Value, StringRef>, SmallVector<Value>> derived;
  /// For `SparseProducts::Upstream`. Maps an array of values to the encoded
  /// tensor that it was read from, and to that tensor's last index array.
  DenseMap<Value, std::pair<Value, Value>> decoded;
};

/// Adds to `NestBuilder` what only the `autodiff` dialect has: shape functions,
/// shape operands, sparse tensors and sequences.
class Lowering : public NestBuilder {
public:
  Lowering(Operation *op, ConversionState &state, Shared &shared)
      : NestBuilder(op, state), shared(shared) {}

  Shared &shared;

  /// Builds the checks of the op's shape function, and its results' extents.
  void applyShapeFunction();
  /// The shape that `applyShapeFunction` has found for a result.
  Extents getResultShape(unsigned result = 0);
  /// The same for a dense result that takes its extents from `shape`. Checks
  /// that it is not too large: if it is fused away, no allocation would catch
  /// an overflow of its indices.
  Extents getGivenShape(Value shape);

  Value castToType(Value value, Type type) override;
  Extents getExtents(Value tensor) override;

  /// The entries of a shape operand.
  Extents readEntries(Value shape);
  Value buildShape(const Extents &shape);

private:
  SmallVector<Extents> resultShapes;
};

/// A sequence is stored as a tensor with spare capacity, the position of its
/// first item in that tensor, and its length.
SmallVector<Type> getSequenceStorageTypes(Type type);
Value castSequence(Lowering &b, Value sequence, Type type);

/// Undoes a broadcast from `shape`. A sum is in the type of `getComputeType`.
Value sumToShape(Lowering &b, Value x, const Extents &shape);

/// The running sums of `x` along `axis`.
Value buildCumsum(Lowering &b, Value x, int64_t axis, bool exclusive = false,
                  bool reverse = false);

/// The `AutodiffElementType` of `type`, an `i64` or a float or complex number
/// of at least 32 bits, for `callLibrary`.
Index getLibraryType(Lowering &b, Type type);

/// The kinds of store that add to an element of `type`, raise it, and lower it.
arith::AtomicRMWKind getAddKind(Type type);
arith::AtomicRMWKind getMaxKind(Type type);
arith::AtomicRMWKind getMinKind(Type type);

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

void addComplexOps(LoweringTable &table);
void addElementwiseOps(LoweringTable &table);
void addFactorizationOps(LoweringTable &table);
void addFourierOps(LoweringTable &table);
void addGradientOps(LoweringTable &table);
void addIndexingOps(LoweringTable &table);
void addLinearAlgebraOps(LoweringTable &table);
void addNetworkOps(LoweringTable &table);
void addRandomOps(LoweringTable &table);
void addReductionOps(LoweringTable &table);
void addSequenceOps(LoweringTable &table);
void addShapeOps(LoweringTable &table);
void addSortingOps(LoweringTable &table);
void addSparseAlgebraOps(LoweringTable &table);
void addSparseOps(LoweringTable &table);
void addSparsePatternOps(LoweringTable &table);
void addSparsityOps(LoweringTable &table);
void addSpecialOps(LoweringTable &table);
void addSpectralOps(LoweringTable &table);
void addStatisticsOps(LoweringTable &table);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_LOWERING_H
