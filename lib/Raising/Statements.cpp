//===- Statements.cpp - Statements of a loop nest as linalg ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Statements.h"

#include "Cells.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/GenericBuilder.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Support/Structured.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;
using arith::AtomicRMWKind;

static Index toIndex(ImplicitLocOpBuilder &b, Value integer) {
  if (std::optional<int64_t> number = getConstantIntValue(integer))
    return {b, *number};
  return {b, getValueOrCreateCastToIndexLike(b, b.getLoc(), b.getIndexType(),
                                             integer)};
}

static int64_t getStep(scf::ForOp loop) {
  return *getConstantIntValue(loop.getStep());
}

OpFoldResult raising::buildTripCount(ImplicitLocOpBuilder &b, scf::ForOp loop) {
  return (toIndex(b, loop.getUpperBound()) - toIndex(b, loop.getLowerBound()))
      .max(0)
      .ceilDiv(getStep(loop));
}

namespace {
/// The part of a cell that an access covers, and the indexing map into it.
struct Window {
  Value extract(ImplicitLocOpBuilder &b, Value whole) const {
    auto type = RankedTensorType::get(shape, getElementTypeOrSelf(whole));
    return b.createOrFold<tensor::ExtractSliceOp>(type, whole, offsets, sizes,
                                                  strides);
  }
  Value insert(ImplicitLocOpBuilder &b, Value part, Value whole) const {
    return b.createOrFold<tensor::InsertSliceOp>(part, whole, offsets, sizes,
                                                 strides);
  }
  bool isOneElement() const { return shape.empty(); }
  SmallVector<Value> getPlace(ImplicitLocOpBuilder &b) const {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), offsets);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
  /// The shape without the axes that no loop runs along.
  SmallVector<int64_t> shape;
  AffineMap map;
};

class StatementBuilder {
public:
  StatementBuilder(ImplicitLocOpBuilder &b, const Nest &nest,
                   ArrayRef<Statement> statements, ArrayRef<scf::ForOp> loops,
                   ArrayRef<OpFoldResult> extents)
      : b(b), nest(nest), statements(statements),
        anchor(statements.back().anchor), loops(loops), generic(b, extents),
        draft(generic.getDraft()) {}

  void build();

private:
  using Terms = SmallVector<Value>;

  Window getWindow(Operation *access);
  void require(Value value);
  Value read(memref::LoadOp load);
  Value buildTerm(const Statement &statement);
  Terms clone(Block &block);
  Terms clone(scf::IfOp branch);
  AffineMap getOuterMap(Value tensor) {
    return generic.getIdentityMap().getSliceMap(
        0, cast<ShapedType>(tensor.getType()).getRank());
  }

  ImplicitLocOpBuilder &b;
  const Nest &nest;
  ArrayRef<Statement> statements;
  Operation *anchor;
  ArrayRef<scf::ForOp> loops;
  GenericBuilder generic;
  ImplicitLocOpBuilder &draft;
  DenseSet<Value> needed;
  IRMapping mapping;
  /// The terms at the points where a branch skips the statements.
  Terms neutral;
};
} // namespace

static AtomicRMWKind getUpdateKind(const Statement &statement) {
  return statement.links.empty() ? AtomicRMWKind::assign
                                 : *getCombiningKind(*statement.links[0]);
}

Window StatementBuilder::getWindow(Operation *access) {
  Window window;
  SmallVector<AffineExpr> exprs;
  for (const Span &span : getSpans(access)) {
    LinearForm form(span.offset);
    Index offset(b, form.constant), size(b, 1);
    AffineExpr expr = b.getAffineConstantExpr(0);
    SmallVector<std::pair<size_t, int64_t>> slopes;
    for (auto [value, factor] : form.terms) {
      size_t loop = llvm::find(loops, scf::getForInductionVarOwner(value)) -
                    loops.begin();
      if (loop < loops.size()) {
        scf::ForOp own = loops[loop];
        slopes.emplace_back(loop, factor * getStep(own));
      }
      offset = offset + toIndex(b, loop < loops.size()
                                       ? scf::ForOp(loops[loop]).getLowerBound()
                                       : value) *
                            factor;
    }
    int64_t stride = 1;
    if (slopes.size() == 1) {
      expr = b.getAffineDimExpr(slopes[0].first);
      size = Index(b, generic.getExtents()[slopes[0].first]);
      stride = slopes[0].second;
    } else {
      for (auto [loop, slope] : slopes) {
        expr = expr + b.getAffineDimExpr(loop) * slope;
        size = size + (Index(b, generic.getExtents()[loop]) - 1) * slope;
      }
    }
    window.offsets.push_back(offset);
    window.sizes.push_back(size);
    window.strides.push_back(b.getIndexAttr(stride));
    if (!slopes.empty()) {
      exprs.push_back(expr);
      window.shape.push_back(size.getConstant().value_or(ShapedType::kDynamic));
    }
  }
  window.map = AffineMap::get(loops.size(), 0, exprs, b.getContext());
  return window;
}

/// Marks `value` and what it is computed from.
void StatementBuilder::require(Value value) {
  SmallVector<Value> pending = {value};
  while (!pending.empty()) {
    Value next = pending.pop_back_val();
    Operation *op = next.getDefiningOp();
    if (nest.isInvariant(next) || !needed.insert(next).second || !op ||
        isa<scf::ForOp>(op))
      continue;
    llvm::append_range(pending, op->getOperands());
    for (Region &region : op->getRegions())
      pending.push_back(region.front().back().getOperand(
          cast<OpResult>(next).getResultNumber()));
  }
}

Value StatementBuilder::read(memref::LoadOp load) {
  Value whole = nest.tensors.at(load);
  if (!nest.isAffine(load) || !nest.isAlwaysInRange(load)) {
    auto place = llvm::map_to_vector(load.getIndices(), [&](Value index) {
      return mapping.lookupOrDefault(index);
    });
    return tensor::ExtractOp::create(draft, whole, place);
  }
  Window window = getWindow(load);
  if (window.isOneElement())
    return tensor::ExtractOp::create(b, whole, window.getPlace(b));
  return generic.read(window.extract(b, whole), window.map);
}

/// The assigned value, or all that the links combine with the running value.
Value StatementBuilder::buildTerm(const Statement &statement) {
  Value total =
      statement.value ? mapping.lookupOrDefault(statement.value) : nullptr;
  for (OpOperand *link : statement.links) {
    Operation *op = link->getOwner();
    auto get = [&](unsigned position) {
      return mapping.lookupOrDefault(op->getOperand(position));
    };
    Value term;
    if (isa<math::FmaOp>(op))
      term = arith::MulFOp::create(draft, get(0), get(1));
    else if (isa<arith::SubFOp>(op))
      term = arith::NegFOp::create(draft, get(1));
    else if (isa<complex::SubOp>(op))
      term = complex::NegOp::create(draft, get(1));
    else
      term = get(1 - link->getOperandNumber());
    total = total ? buildCombine(draft, b.getLoc(), getUpdateKind(statement),
                                 total, term)
                  : term;
  }
  return total;
}

StatementBuilder::Terms StatementBuilder::clone(scf::IfOp branch) {
  auto results = llvm::filter_to_vector(branch.getResults(), [&](Value result) {
    return needed.contains(result);
  });
  bool hasTerm = branch->isAncestor(anchor);
  SmallVector<Type> types = llvm::map_to_vector(
      results, [](Value result) { return result.getType(); });
  if (hasTerm)
    llvm::append_range(types, ValueRange(neutral).getTypes());
  if (types.empty())
    return {};
  auto copy = scf::IfOp::create(draft, types,
                                mapping.lookupOrDefault(branch.getCondition()),
                                /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(draft);
  for (auto [to, from] :
       llvm::zip_equal(copy->getRegions(), branch->getRegions())) {
    draft.setInsertionPointToStart(&to.front());
    Terms terms = from.empty() ? Terms() : clone(from.front());
    auto yielded =
        llvm::map_to_vector(results, [&, &region = from](OpResult result) {
          return mapping.lookupOrDefault(
              region.front().back().getOperand(result.getResultNumber()));
        });
    if (hasTerm)
      yielded.append(terms.empty() ? neutral : terms);
    scf::YieldOp::create(draft, yielded);
  }
  mapping.map(results, copy.getResults());
  return copy.getResults().drop_front(results.size());
}

/// Copies the needed ops of `block` to the draft. Returns the statements'
/// terms, if the block contains them.
StatementBuilder::Terms StatementBuilder::clone(Block &block) {
  Terms terms;
  for (Operation &op : block) {
    bool isNeeded = llvm::any_of(
        op.getResults(), [&](Value result) { return needed.contains(result); });
    if (&op == anchor) {
      for (const Statement &statement : statements)
        terms.push_back(buildTerm(statement));
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      terms.append(clone(branch));
    } else if (op.isAncestor(anchor)) {
      terms = clone(op.getRegion(0).front());
    } else if (!isNeeded) {
      continue;
    } else if (isa<scf::ForOp>(op)) {
      for (Value result : op.getResults())
        if (Value totals = nest.tensors.lookup(result))
          mapping.map(result, generic.read(totals, getOuterMap(totals)));
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      mapping.map(load.getResult(), read(load));
    } else {
      draft.clone(op, mapping);
    }
  }
  return terms;
}

void StatementBuilder::build() {
  for (const Statement &statement : statements) {
    if (statement.value)
      require(statement.value);
    for (OpOperand *link : statement.links)
      for (OpOperand &operand : link->getOwner()->getOpOperands())
        if (&operand != link)
          require(operand.get());
  }
  for (Operation *op = anchor; op != nest.root; op = op->getParentOp())
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp()))
      require(branch.getCondition());
  for (auto [number, constLoop] : llvm::enumerate(loops)) {
    scf::ForOp loop = constLoop;
    Index index = Index(draft, generic.getIndex(number)) * getStep(loop) +
                  toIndex(draft, loop.getLowerBound());
    mapping.map(loop.getInductionVar(),
                getValueOrCreateCastToIndexLike(
                    draft, b.getLoc(), loop.getInductionVar().getType(),
                    index.getValue()));
  }

  SmallVector<GenericBuilder::Output> outputs;
  SmallVector<Window, 1> windows;
  for (const Statement &statement : statements) {
    Value init = readCell(b, statement.cell);
    Window &window = windows.emplace_back(
        statement.store ? getWindow(statement.store) : Window());
    if (!statement.store)
      window.map = getOuterMap(init);
    else if (window.isOneElement())
      init = buildSplat(b, b.getLoc(), {},
                        tensor::ExtractOp::create(b, init, window.getPlace(b)));
    else
      init = window.extract(b, init);
    AtomicRMWKind kind = getUpdateKind(statement);
    neutral.push_back(kind == AtomicRMWKind::assign
                          ? generic.read(init, window.map)
                          : buildIdentity(draft, b.getLoc(), kind,
                                          getElementTypeOrSelf(init)));
    outputs.push_back({nullptr, init, window.map, kind});
  }
  for (auto [output, term] :
       llvm::zip_equal(outputs, clone(nest.root->getRegion(0).front())))
    output.value = term;

  for (auto [statement, window, result] :
       llvm::zip_equal(statements, windows, generic.build(outputs))) {
    Value cell = statement.cell;
    if (statement.store && window.isOneElement())
      memref::StoreOp::create(
          b, tensor::ExtractOp::create(b, result, ValueRange()), cell,
          window.getPlace(b));
    else
      writeCell(b, cell,
                statement.store ? window.insert(b, result, readCell(b, cell))
                                : result);
  }
}

void raising::buildStatements(ImplicitLocOpBuilder &b, const Nest &nest,
                              ArrayRef<Statement> statements) {
  b.setLoc(statements.back().anchor->getLoc());
  SmallVector<scf::ForOp> loops = nest.getLoopsAround(statements.back().anchor);
  SmallVector<OpFoldResult> extents;
  // The indices of a statement that never runs need not be in range.
  Value runs = arith::ConstantIntOp::create(b, 1, 1);
  for (scf::ForOp loop : loops)
    runs = b.createOrFold<arith::AndIOp>(
        Index(b, extents.emplace_back(buildTripCount(b, loop))).gt(0), runs);
  if (matchPattern(runs, m_Zero()))
    return;
  OpBuilder::InsertionGuard guard(b);
  if (!isTrue(runs))
    b.setInsertionPointToStart(scf::IfOp::create(b, runs).thenBlock());
  StatementBuilder(b, nest, statements, loops, extents).build();
}
