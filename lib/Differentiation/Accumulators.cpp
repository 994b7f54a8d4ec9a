//===- Accumulators.cpp - Widening the sums of a reverse loop -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Accumulators.h"

#include "Precision.h"
#include "Program.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/PartialReads.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static bool isConversion(Operation *op) {
  return isa<CastOp, arith::ExtFOp, arith::TruncFOp>(op);
}

static bool isAddition(Operation *op) {
  return isa<AddOp, SubOp, arith::AddFOp, arith::SubFOp>(op);
}

/// Whether the owner of `use` accepts any precision and passes some or all of
/// the operand's elements to its result, possibly with something added.
static bool forwardsElements(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<tensor::InsertOp, tensor::InsertSliceOp>(op))
    return cast<DestinationStyleOpInterface>(op).isDpsInit(&use);
  if (isa<WithValuesOp>(op))
    return use.getOperandNumber() == 1;
  return isAddition(op) || isa<SeqSetOp>(op) ||
         (use.getOperandNumber() == 0 &&
          isa<AddAlongAxisOp, DiagonalOp, ExpandDimsOp, ExpectShapeOp,
              GatherNdOp, GatherOp, IndexAddOp, ReshapeOp, ScatterNdOp,
              SeqGetOp, SeqToTensorOp, SetDiagonalOp, SliceOp, SparseValuesOp,
              TensorToSeqOp, SqueezeOp, TakeAlongAxisOp, TransposeOp,
              tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp,
              tensor::ExtractOp, tensor::ExtractSliceOp, tensor::ReshapeOp>(
              op));
}

/// Whether the owner of `use` reads only the operand's shape, length or
/// sparsity pattern, and none of its elements.
static bool readsStructure(OpOperand &use) {
  Operation *op = use.getOwner();
  return isShapeQuery(op) ||
         (isa<WithValuesOp>(op) && use.getOperandNumber() == 0);
}

/// If `use` passes a running sum to a `linalg` op or a call that adds a whole
/// tensor to it, returns the result that holds the new sum. Otherwise returns
/// null.
static Value getDenseSum(OpOperand &use, Program &program) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(use.getOwner()))
    return structured.isDpsInit(&use) ? structured.getTiedOpResult(&use)
                                      : Value();
  auto call = dyn_cast<func::CallOp>(use.getOwner());
  func::FuncOp callee = call ? program.lookup(call.getCalleeAttr()) : nullptr;
  if (!callee || callee.isExternal() || program.isRecursive(callee))
    return nullptr;
  Value sum = callee.getArgument(use.getOperandNumber());
  while (sum && sum.hasOneUse()) {
    OpOperand &next = *sum.use_begin();
    Operation *user = next.getOwner();
    if (isa<func::ReturnOp>(user))
      return call.getResult(next.getOperandNumber());
    sum = isa<AddOp>(user) || isConversion(user) ? user->getResult(0)
                                                 : getDenseSum(next, program);
  }
  return nullptr;
}

namespace {
/// The values through which one cotangent flows in the body of a reverse loop.
/// They must all change their type together.
class Accumulator {
public:
  Accumulator(unsigned precision, AccumulatorOptions options, Program &program)
      : precision(precision), options(options), program(program) {}

  /// Collects the values that `start` flows into. Fails if they should not be
  /// widened.
  LogicalResult collect(Value start);

  /// Whether the cotangent reaches `value`.
  bool contains(Value value) const { return values.contains(value); }

  void widen();

private:
  void separateDenseSums(Value value);
  LogicalResult follow(OpOperand &use);
  const Channel *findChannel(OpOperand &use);
  Type getWideType(Type elementType) const;

  unsigned precision;
  AccumulatorOptions options;
  Program &program;

  SetVector<Value> values;
  /// The operands that must have the wider type.
  SetVector<OpOperand *> wideUses;
  SmallVector<Operation *> conversions;
  /// The channels of the `scf` ops visited so far, keyed by each of their
  /// inputs.
  DenseMap<OpOperand *, Channel> channels;
  DenseSet<Operation *> indexed;
};
} // namespace

const Channel *Accumulator::findChannel(OpOperand &use) {
  Operation *op = use.getOwner();
  if (op->hasTrait<OpTrait::IsTerminator>())
    op = op->getParentOp();
  if (hasChannels(op) && indexed.insert(op).second)
    for (const Channel &channel : getChannels(op))
      for (OpOperand *input : channel.inputs)
        channels[input] = channel;
  auto found = channels.find(&use);
  return found == channels.end() ? nullptr : &found->second;
}

/// Rewrites each op that accumulates a whole tensor into `value`, so that it
/// starts from zeros and a separate `add` follows it. Only the `add` is then
/// widened, and a matrix product stays in its operands' precision.
void Accumulator::separateDenseSums(Value value) {
  for (OpOperand *use :
       llvm::to_vector(llvm::make_pointer_range(value.getUses()))) {
    Operation *op = use->getOwner();
    Value sum = !isAggregate(value.getType()) &&
                        (options.isPlainSum || !isa<func::CallOp>(op))
                    ? getDenseSum(*use, program)
                    : nullptr;
    if (!sum)
      continue;
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    use->set(ZerosLikeOp::create(builder, value));
    builder.setInsertionPointAfter(op);
    auto add = AddOp::create(builder, value, sum);
    add.getResult().setType(sum.getType());
    sum.replaceAllUsesExcept(add, add);
  }
}

LogicalResult Accumulator::follow(OpOperand &use) {
  Operation *op = use.getOwner();
  if (const Channel *channel = findChannel(use)) {
    values.insert_range(channel->values);
    wideUses.insert_range(channel->inputs);
    return success();
  }
  if (isConversion(op)) {
    conversions.push_back(op);
    wideUses.insert(&use);
    Type from = getElementTypeOrSelf(use.get()),
         to = getElementTypeOrSelf(op->getResult(0));
    if (getWideType(from) == getWideType(to) && getPrecision(to) <= precision)
      values.insert(op->getResult(0));
    return success();
  }
  if (forwardsElements(use)) {
    values.insert(op->getResult(0));
    for (OpOperand &operand : op->getOpOperands())
      if (getPrecision(operand.get().getType()) && !readsStructure(operand))
        wideUses.insert(&operand);
    return success();
  }
  if (isAggregate(use.get().getType()))
    return success(readsStructure(use));
  // Any other user gets a rounded copy. That is allowed for a scalar, or for an
  // op that reads every element anyway, beside which the copy is cheap.
  return success(
      !isa<TensorType>(use.get().getType()) ||
      (isa<AutodiffDialect, arith::ArithDialect, linalg::LinalgDialect,
           tensor::TensorDialect>(op->getDialect()) &&
       llvm::none_of(op->getResultTypes(), isAggregate)));
}

LogicalResult Accumulator::collect(Value start) {
  values.insert(start);
  for (size_t i = 0; i < values.size(); ++i) {
    separateDenseSums(values[i]);
    for (OpOperand &use : values[i].getUses())
      if (failed(follow(use)))
        return failure();
  }
  bool adds = false, isUpdatedInPlace = false;
  for (Value value : values) {
    Operation *op = value.getDefiningOp();
    adds |= op && (isAddition(op) || isa<AddAlongAxisOp, IndexAddOp>(op));
    isUpdatedInPlace |=
        isa_and_present<AddAlongAxisOp, IndexAddOp, ScatterNdOp, SeqSetOp,
                        SetDiagonalOp, tensor::InsertOp, tensor::InsertSliceOp>(
            op);
  }
  return success(adds && !(options.onlyIfDense && isUpdatedInPlace));
}

Type Accumulator::getWideType(Type elementType) const {
  Builder builder(elementType.getContext());
  Type real = precision == 64 ? builder.getF64Type() : builder.getF32Type();
  return isa<ComplexType>(elementType) ? ComplexType::get(real) : real;
}

/// Converts the operand of `use` in front of its owner.
static void convertOperand(OpOperand &use, Type elementType) {
  ImplicitLocOpBuilder builder(use.getOwner()->getLoc(), use.getOwner());
  use.set(convertNumbers(builder, use.get(), elementType));
}

void Accumulator::widen() {
  for (Value value : values) {
    Type narrow = getNumberType(value.getType());
    value.setType(withElementType(value.getType(), getWideType(narrow)));
    for (OpOperand *use :
         llvm::to_vector(llvm::make_pointer_range(value.getUses())))
      if (!wideUses.contains(use) && !readsStructure(*use))
        convertOperand(*use, narrow);
  }
  for (OpOperand *use : wideUses)
    convertOperand(*use, getWideType(getNumberType(use->get().getType())));
  for (Operation *op : conversions) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    Type type = op->getResult(0).getType();
    op->getResult(0).replaceAllUsesWith(castTo(
        builder,
        convert({builder, op->getOperand(0)}, getElementTypeOrSelf(type)),
        type));
    op->erase();
  }
}

void autodiff::widenAccumulator(OpResult result, unsigned precision,
                                AccumulatorOptions options, Program &program) {
  assert((precision == 32 || precision == 64) &&
         "sums are widened only to f32 or f64");
  // The two regions of a reverse `scf.while` may carry different cotangents,
  // but each result corresponds to an argument of the `after` region.
  Operation *loop = result.getOwner();
  auto whileOp = dyn_cast<scf::WhileOp>(loop);
  Value argument = whileOp
                       ? whileOp.getAfterArguments()[result.getResultNumber()]
                       : cast<scf::ForOp>(loop).getTiedLoopRegionIterArg(
                             cast<scf::ForOp>(loop).getTiedLoopInit(result));
  Accumulator accumulator(precision, options, program);
  if (succeeded(accumulator.collect(argument)) && accumulator.contains(result))
    accumulator.widen();
}
