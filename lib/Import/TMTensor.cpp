//===- TMTensor.cpp - Stand-ins for torch-mlir's tm_tensor ops ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Import/TMTensor.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Utils/Val.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::autodiff::tm_tensor;

#include "autodiff/Import/TMTensorDialect.cpp.inc"

#define GET_OP_CLASSES
#include "autodiff/Import/TMTensor.cpp.inc"

void TMTensorDialect::initialize() {
  addOperations<ScanOp, ScatterOp, SortOp, YieldOp>();
  // The dialect's other ops are accepted as unknown ops. Compiling one, or
  // differentiating through it, is an error that names it.
  allowUnknownOperations();
}

std::optional<Dialect::ParseOpHook>
TMTensorDialect::getParseOperationHook(StringRef) const {
  static constexpr auto refuse = [](OpAsmParser &parser,
                                    OperationState &) -> ParseResult {
    return parser.emitError(parser.getNameLoc(),
                            "is not supported; have torch.export decompose the "
                            "op that it came from");
  };
  return ParseOpHook(refuse);
}

static RankedTensorType getTensorType(Value value) {
  return cast<RankedTensorType>(value.getType());
}

/// The only op of `region`, if the region just applies that op to its first two
/// arguments and yields the result. Otherwise null.
static Operation *getSoleOp(Region &region) {
  Block &body = region.front();
  Operation &op = body.front();
  return llvm::hasNItems(body, 2) &&
                 llvm::equal(op.getOperands(),
                             body.getArguments().take_front(2)) &&
                 llvm::equal(body.back().getOperands(), op.getResults())
             ? &op
             : nullptr;
}

static bool combinesElementsOf(Region &region, Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return llvm::equal(region.getArgumentTypes(), TypeRange{element, element}) &&
         llvm::equal(region.front().back().getOperandTypes(),
                     TypeRange(element));
}

/// Applies `region` elementwise to the tensors `x` and `y`.
static Value combine(ImplicitLocOpBuilder &builder, Region &region, Value x,
                     Value y) {
  RankedTensorType type = getTensorType(x);
  Value init = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, builder.getLoc(), x),
      type.getElementType());
  SmallVector<AffineMap> maps(3,
                              builder.getMultiDimIdentityMap(type.getRank()));
  SmallVector<utils::IteratorType> loops(type.getRank(),
                                         utils::IteratorType::parallel);
  auto buildBody = [&](OpBuilder &inner, Location loc, ValueRange elements) {
    IRMapping mapping;
    mapping.map(region.getArguments(), elements.take_front(2));
    for (Operation &op : region.front().without_terminator())
      inner.clone(op, mapping);
    linalg::YieldOp::create(
        inner, loc,
        mapping.lookupOrDefault(region.front().back().getOperand(0)));
  };
  return linalg::GenericOp::create(builder, init.getType(), ValueRange{x, y},
                                   init, maps, loops, buildBody)
      .getResult(0);
}

namespace {
/// A rectangular slice of a tensor. Initially it covers the whole tensor.
struct Slice {
  Slice(ImplicitLocOpBuilder &builder, Value tensor)
      : builder(builder),
        sizes(tensor::getMixedSizes(builder, builder.getLoc(), tensor)),
        offsets(sizes.size(), builder.getIndexAttr(0)),
        strides(sizes.size(), builder.getIndexAttr(1)) {}

  Slice &pick(uint64_t axis, Value position) {
    offsets[axis] = position;
    sizes[axis] = builder.getIndexAttr(1);
    return *this;
  }
  Value read(Value tensor, RankedTensorType type = {}) const {
    return tensor::ExtractSliceOp::create(builder, type, tensor, offsets, sizes,
                                          strides);
  }
  Value write(Value part, Value tensor) const {
    return tensor::InsertSliceOp::create(builder, part, tensor, offsets, sizes,
                                         strides);
  }

  ImplicitLocOpBuilder &builder;
  SmallVector<OpFoldResult> sizes, offsets, strides;
};
} // namespace

static Value buildIndex(ImplicitLocOpBuilder &builder, int64_t value) {
  return arith::ConstantIndexOp::create(builder, value);
}

/// Passes `init` through `step(i, state)` for each `i` in `[first, end)`.
static Value buildLoop(ImplicitLocOpBuilder &builder, int64_t first, Value end,
                       Value init, function_ref<Value(Value, Value)> step) {
  Value begin = buildIndex(builder, first);
  auto buildBody = [&](OpBuilder &, Location, Value i, ValueRange state) {
    scf::YieldOp::create(builder, step(i, state[0]));
  };
  return scf::ForOp::create(builder, begin, end, buildIndex(builder, 1), init,
                            buildBody)
      .getResult(0);
}

//===----------------------------------------------------------------------===//
// ScanOp
//===----------------------------------------------------------------------===//

LogicalResult ScanOp::verifyRegions() {
  if (getInputs().size() != 1 || getNumResults() != 2 || !getInclusive() ||
      !combinesElementsOf(getRegion(), getInputs()[0]))
    return emitOpError("must be inclusive, with one input, two results and a "
                       "body that combines two elements");
  RankedTensorType type = getTensorType(getInputs()[0]);
  if (getDimension() >= type.getShape().size())
    return emitOpError("has no dimension ") << getDimension();
  RankedTensorType last =
      RankedTensorType::Builder(type).dropDim(getDimension());
  if (!tensor::CastOp::areCastCompatible(type, getType(0)) ||
      !tensor::CastOp::areCastCompatible(last, getType(1)))
    return emitOpError("must return ") << type << " and " << last;
  return success();
}

LogicalResult ScanOp::decompose(RewriterBase &rewriter) {
  ImplicitLocOpBuilder builder(getLoc(), rewriter);
  Value input = getInputs()[0], scanned;
  auto axis = static_cast<int64_t>(getDimension());
  Value extent = builder.createOrFold<tensor::DimOp>(input, axis);
  auto before = [&](Value position) {
    return Slice(builder, input)
        .pick(axis,
              arith::SubIOp::create(builder, position, buildIndex(builder, 1)));
  };
  if (isa_and_present<arith::AddFOp, arith::AddIOp>(getSoleOp(getRegion())) &&
      !getElementTypeOrSelf(input).isInteger(1))
    scanned = CumsumOp::create(builder, input, axis);
  else
    scanned = buildLoop(builder, 1, extent, input, [&](Value i, Value done) {
      Slice here = Slice(builder, input).pick(axis, i);
      Value previous = before(i).read(done);
      return here.write(
          combine(builder, getRegion(), previous, here.read(input)), done);
    });
  rewriter.replaceAllUsesWith(getResult(0),
                              castTo(builder, scanned, getType(0)));
  if (!getResult(1).use_empty()) {
    Value last = before(extent).read(
        scanned, RankedTensorType::Builder(getTensorType(input)).dropDim(axis));
    rewriter.replaceAllUsesWith(getResult(1),
                                castTo(builder, last, getType(1)));
  }
  rewriter.eraseOp(*this);
  return success();
}

//===----------------------------------------------------------------------===//
// ScatterOp
//===----------------------------------------------------------------------===//

LogicalResult ScatterOp::verifyRegions() {
  if (getInputs().size() != 2 || getOutputs().size() != 1 ||
      getResultTypes() != getOutputs().getTypes() ||
      !combinesElementsOf(getRegion(), getInputs()[0]) ||
      !combinesElementsOf(getRegion(), getOutputs()[0]))
    return emitOpError("must have updates, indices, one output, its type, and "
                       "a body that combines two elements");
  int64_t rank = getTensorType(getOutputs()[0]).getRank();
  int64_t updateRank = getTensorType(getInputs()[0]).getRank();
  RankedTensorType indices = getTensorType(getInputs()[1]);
  if (updateRank < 1 || updateRank > rank + 1 || indices.getRank() != 2 ||
      !indices.getElementType().isSignlessInteger() ||
      indices.getDimSize(1) != std::ssize(getDimensionMap()) ||
      llvm::any_of(getDimensionMap(),
                   [&](int64_t axis) { return axis < 0 || axis >= rank; }))
    return emitOpError("must have a row of indices for each update, with one "
                       "for each axis in 'dimension_map'");
  return success();
}

LogicalResult ScatterOp::decompose(RewriterBase &rewriter) {
  ImplicitLocOpBuilder builder(getLoc(), rewriter);
  Value updates = getInputs()[0], indices = getInputs()[1];
  RankedTensorType partType =
      RankedTensorType::Builder(getTensorType(updates)).dropDim(0);
  auto update = [&](Value i, Value tensor) {
    Slice source = Slice(builder, updates).pick(0, i), target(builder, tensor);
    llvm::fill(target.sizes, builder.getIndexAttr(1));
    llvm::copy(llvm::drop_begin(source.sizes),
               target.sizes.end() - partType.getRank());
    for (auto [column, axis] : llvm::enumerate(getDimensionMap())) {
      Value index = tensor::ExtractOp::create(
          builder, indices, ValueRange{i, buildIndex(builder, column)});
      target.offsets[axis] = builder.createOrFold<arith::IndexCastOp>(
          builder.getIndexType(), index);
    }
    Value part = source.read(updates, partType);
    return target.write(
        combine(builder, getRegion(), part, target.read(tensor, partType)),
        tensor);
  };
  Value count = builder.createOrFold<tensor::DimOp>(updates, 0);
  rewriter.replaceOp(*this,
                     buildLoop(builder, 0, count, getOutputs()[0], update));
  return success();
}

//===----------------------------------------------------------------------===//
// SortOp
//===----------------------------------------------------------------------===//

/// Whether the comparison in `region` puts larger elements first.
static std::optional<bool> isDescending(Region &region) {
  StringRef predicate;
  Operation *op = getSoleOp(region);
  if (auto compare = dyn_cast_or_null<arith::CmpFOp>(op))
    predicate = stringifyEnum(compare.getPredicate()).drop_front();
  else if (auto compare = dyn_cast_or_null<arith::CmpIOp>(op))
    predicate = stringifyEnum(compare.getPredicate()).ltrim('s');
  if (!llvm::is_contained({"lt", "le", "gt", "ge"}, predicate))
    return std::nullopt;
  return predicate.front() == 'g';
}

LogicalResult autodiff::tm_tensor::SortOp::verifyRegions() {
  if (!getInputs().empty() || getOutputs().empty() ||
      getResultTypes() != getOutputs().getTypes() ||
      failed(verifyCompatibleShapes(getResultTypes())) ||
      getDimension() >= getTensorType(getResult(0)).getShape().size())
    return emitOpError(
        "must sort outputs of one shape along one of their axes");
  if (!isDescending(getRegion()))
    return emitOpError("is supported only with one signed comparison of the "
                       "first output's elements");
  return success();
}

LogicalResult autodiff::tm_tensor::SortOp::decompose(RewriterBase &rewriter) {
  ImplicitLocOpBuilder builder(getLoc(), rewriter);
  auto axis = static_cast<int64_t>(getDimension());
  Value order = ArgsortOp::create(builder, getOutputs()[0], axis,
                                  *isDescending(getRegion()));
  rewriter.replaceOp(*this, llvm::map_to_vector(getOutputs(), [&](Value x) {
    return castTo(builder, TakeAlongAxisOp::create(builder, x, order, axis),
                  x.getType());
  }));
  return success();
}
