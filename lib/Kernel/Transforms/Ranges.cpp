//===- Ranges.cpp - Folding by the ranges of integers ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_FOLDRANGESPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static bool holdsIntegers(Value value) {
  return getElementTypeOrSelf(value).isIntOrIndex();
}

static ConstantIntRanges getFullRange(Value value) {
  return ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(getElementTypeOrSelf(value)));
}

static std::optional<ConstantIntRanges> scan(Attribute constant) {
  if (auto number = dyn_cast<IntegerAttr>(constant))
    return ConstantIntRanges::constant(number.getValue());
  auto elements = dyn_cast<DenseIntElementsAttr>(constant);
  if (!elements || elements.empty())
    return std::nullopt;
  APInt least = *elements.begin(), most = least;
  if (!elements.isSplat()) {
    for (const APInt &element : elements) {
      least = llvm::APIntOps::smin(least, element);
      most = llvm::APIntOps::smax(most, element);
    }
  }
  return ConstantIntRanges::fromSigned(least, most);
}

namespace {
/// The range of each integer, and of all the elements of each integer tensor.
class RangeFolder {
public:
  void visit(Block &block);

private:
  ConstantIntRanges get(Value value) const {
    auto found = ranges.find(value);
    return found == ranges.end() ? getFullRange(value) : found->second;
  }
  void setToUnion(Value value, ValueRange sources);
  void visit(NestOp nest);
  void infer(Operation *op);
  /// A simpler value that always equals the result of `op`, or null.
  Value simplify(Operation *op) const;

  DenseMap<Value, ConstantIntRanges> ranges;
};
} // namespace

void RangeFolder::setToUnion(Value value, ValueRange sources) {
  if (sources.empty() || !holdsIntegers(value))
    return;
  ConstantIntRanges range = get(sources.front());
  for (Value source : sources.drop_front())
    range = range.rangeUnion(get(source));
  ranges.try_emplace(value, range);
}

void RangeFolder::visit(NestOp nest) {
  constexpr unsigned kBits = IndexType::kInternalStorageBitWidth;
  for (auto [index, extent] :
       llvm::zip_equal(nest.getInductionVars(), nest.getStaticExtents()))
    if (extent > 0)
      ranges.try_emplace(index, ConstantIntRanges::fromSigned(
                                    APInt(kBits, 0), APInt(kBits, extent - 1)));
  visit(*nest.getBody());

  // Folding the readers of a nest may leave it dead, and its checks with it.
  if (nest.walk([](CheckOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return;
  for (auto [position, result, dest] :
       llvm::enumerate(nest.getResults(), nest.getDestinations())) {
    SmallVector<Value> sources;
    auto assigns = [&](Operation *user) {
      auto store = dyn_cast<StoreOp>(user);
      if (store)
        sources.push_back(store.getValue());
      return store && store.getKind() == arith::AtomicRMWKind::assign;
    };
    if (!holdsIntegers(result) || !llvm::all_of(dest.getUsers(), assigns))
      continue;
    if (!getCoveringStore(nest, position))
      sources.push_back(nest.getInits()[position]);
    setToUnion(result, sources);
  }
}

void RangeFolder::infer(Operation *op) {
  Value result = op->getResult(0);
  TypeSwitch<Operation *>(op)
      .Case([&](arith::ConstantOp constant) {
        if (std::optional<ConstantIntRanges> range = scan(constant.getValue()))
          ranges.try_emplace(result, *range);
      })
      .Case<ReshapeOp, tensor::CastOp, tensor::ExtractOp, tensor::SplatOp>(
          [&](auto) { setToUnion(result, op->getOperand(0)); })
      .Case([&](tensor::FromElementsOp) {
        setToUnion(result, op->getOperands());
      })
      .Case<arith::AddIOp, arith::AndIOp, arith::CmpIOp, arith::DivUIOp,
            arith::ExtSIOp, arith::ExtUIOp, arith::IndexCastOp, arith::MaxSIOp,
            arith::MinSIOp, arith::MulIOp, arith::RemSIOp, arith::SelectOp,
            arith::SubIOp, arith::TruncIOp>([&](auto) {
        if (!result.getType().isIntOrIndex())
          return;
        cast<InferIntRangeInterface>(op).inferResultRangesFromOptional(
            llvm::map_to_vector(
                op->getOperands(),
                [&](Value operand) { return IntegerValueRange(get(operand)); }),
            [&](Value, const IntegerValueRange &range) {
              if (!range.isUninitialized())
                ranges.try_emplace(result, range.getValue());
            });
      });
}

Value RangeFolder::simplify(Operation *op) const {
  Value result = op->getResult(0);
  if (!result.getType().isIntOrIndex())
    return nullptr;
  if (isa<arith::CmpIOp>(op)) {
    std::optional<APInt> known = get(result).getConstantValue();
    OpBuilder builder(op);
    return known ? arith::ConstantIntOp::create(builder, op->getLoc(),
                                                result.getType(), *known)
                 : Value();
  }
  if (isa<arith::MaxSIOp, arith::MinSIOp>(op)) {
    for (unsigned low : {0, 1})
      if (get(op->getOperand(low)).smax().sle(get(op->getOperand(!low)).smin()))
        return op->getOperand(isa<arith::MinSIOp>(op) ? low : !low);
  }
  if (auto extension = dyn_cast<arith::ExtSIOp>(op)) {
    auto cut = extension.getIn().getDefiningOp<arith::TruncIOp>();
    if (!cut || cut.getIn().getType() != result.getType())
      return nullptr;
    ConstantIntRanges whole = get(cut.getIn());
    unsigned bits = cut.getType().getIntOrFloatBitWidth();
    if (whole.smin().isSignedIntN(bits) && whole.smax().isSignedIntN(bits))
      return cut.getIn();
  }
  return nullptr;
}

void RangeFolder::visit(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto nest = dyn_cast<NestOp>(op)) {
      visit(nest);
      continue;
    }
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        visit(inner);
    if (auto check = dyn_cast<CheckOp>(op);
        check && matchPattern(check.getCondition(), m_One()))
      check.erase();
    else if (op.getNumResults() == 1 && holdsIntegers(op.getResult(0))) {
      infer(&op);
      if (Value simpler = simplify(&op)) {
        ranges.try_emplace(simpler, get(op.getResult(0)));
        op.getResult(0).replaceAllUsesWith(simpler);
      }
    }
  }
}

namespace {
struct FoldRangesPass : autodiff::impl::FoldRangesPassBase<FoldRangesPass> {
  void runOnOperation() override {
    RangeFolder folder;
    for (Block &block : getOperation().getBody())
      folder.visit(block);
  }
};
} // namespace
