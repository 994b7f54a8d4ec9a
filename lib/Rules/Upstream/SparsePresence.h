//===- SparsePresence.h - Where a linalg body has values --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// As in upstream's sparsifier, each value of a body is present at some points
// and missing at the others. That depends on the operands' patterns, never on
// whether a stored value is 0.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_SPARSEPRESENCE_H
#define AUTODIFF_LIB_RULES_UPSTREAM_SPARSEPRESENCE_H

#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

#include <map>

namespace mlir::autodiff::upstream {

/// Whether `op` is `sparse_tensor.unary`, `binary`, `reduce` or `select`.
bool isSemiringOp(Operation *op);

/// Whether `value` is the constant 0.
bool isConstantZero(Value value);

/// A condition on the points of an op's iteration space. Conditions are
/// interned, so equal ones have the same address.
struct Presence {
  enum class Kind : uint8_t { Always, Never, Stored, Selected, Not, And, Or };

  Kind kind;
  /// For `Stored`, the operand that has an entry at the point.
  OpOperand *operand = nullptr;
  /// The operands of `Not`, `And` and `Or`.
  const Presence *lhs = nullptr, *rhs = nullptr;

  /// Whether the condition can hold only where sparse operands have entries, so
  /// that those entries give a superset of its points.
  bool isBounded = false;
  /// Whether the condition holds at every point of that superset.
  bool isExact = true;
  /// Whether it depends on the region of a `sparse_tensor.select`.
  bool hasSelection = false;
};

/// How the points of an op change one of its outputs.
struct OutputUpdate {
  OpOperand *init;
  Value yielded;
  /// The points that write an element.
  const Presence *presence = nullptr;
  /// Whether an element that no point writes keeps its init. Otherwise it is 0,
  /// or has no entry.
  bool accumulates = false;
  /// Set if each of those points combines a term into its element.
  std::optional<Reduction> reduction = std::nullopt;
  /// The yielded `sparse_tensor.reduce`, if it reads the output.
  sparse_tensor::ReduceOp reduce = nullptr;

  /// Whether the init is a `tensor.empty`.
  bool startsEmpty() const;
  /// Whether `reduce` starts from its identity where the init has no value.
  bool needsIdentity() const;
};

/// Finds where each value of a structured op's body is present.
class PresenceAnalysis {
public:
  explicit PresenceAnalysis(linalg::LinalgOp op);
  PresenceAnalysis(const PresenceAnalysis &) = delete;
  PresenceAnalysis &operator=(const PresenceAnalysis &) = delete;

  linalg::LinalgOp getOp() const { return op; }
  bool hasSemiringOps() const { return isSemiring; }

  /// Where `value` is present. An op other than a semiring op reads a missing
  /// value as 0.
  const Presence *get(Value value);
  /// Where a semiring op takes `use`, an operand of it, to be present.
  const Presence *getAtUse(OpOperand &use);
  /// The condition that `operand` has an entry. Operands with the same pattern
  /// and indexing map give the same condition.
  const Presence *getStored(OpOperand &operand);
  const Presence *getSelected(sparse_tensor::SelectOp select);
  const Presence *getConstant(bool holds);
  const Presence *getAnd(const Presence *lhs, const Presence *rhs);
  const Presence *getOr(const Presence *lhs, const Presence *rhs);
  const Presence *getNot(const Presence *operand);

  OutputUpdate getUpdate(unsigned output);

  /// Whether `inner` would be wrong, or have no finite derivative, if it ran on
  /// zeros where its result is missing.
  static bool needsGuard(Operation *inner);

  /// Fails if a semiring op is nested in another op, if presence would change
  /// while an element is reduced, or if an identity varies from point to point.
  LogicalResult checkSupported();

private:
  const Presence *intern(const Presence &presence, const void *first = nullptr,
                         const void *second = nullptr);
  const Presence *deriveSemiring(Operation *inner);
  const Presence *deriveOrdinary(OpResult result);
  const Presence *getNonzero(Value value);
  /// The init whose element `value` is, or null.
  OpOperand *getInit(Value value);
  bool isReduced(OpOperand &init);

  linalg::LinalgOp op;
  bool isSemiring;
  std::map<std::tuple<Presence::Kind, const void *, const void *>, Presence>
      conditions;
  DenseMap<Value, const Presence *> known;
};

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_SPARSEPRESENCE_H
