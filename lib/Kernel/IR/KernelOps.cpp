//===- KernelOps.cpp - Syntax, verifiers and folds ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/KernelOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::autodiff::kernel;

//===----------------------------------------------------------------------===//
// NestOp
//===----------------------------------------------------------------------===//

/// The type under which a nest's body sees `init`.
static MemRefType getDestinationType(Type init) {
  auto shaped = cast<ShapedType>(init);
  return MemRefType::get(shaped.getShape(), shaped.getElementType());
}

void NestOp::build(OpBuilder &builder, OperationState &state,
                   ArrayRef<OpFoldResult> extents, ValueRange inits,
                   ArrayRef<int64_t> ordered) {
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  state.addOperands(dynamicExtents);
  state.addOperands(inits);
  auto &properties = state.getOrAddProperties<Properties>();
  properties.operandSegmentSizes = {static_cast<int32_t>(dynamicExtents.size()),
                                    static_cast<int32_t>(inits.size())};
  properties.static_extents = builder.getDenseI64ArrayAttr(staticExtents);
  if (!ordered.empty())
    properties.ordered = builder.getDenseI64ArrayAttr(ordered);

  Block &body = state.addRegion()->emplaceBlock();
  for (size_t i = 0; i < extents.size(); ++i)
    body.addArgument(builder.getIndexType(), state.location);
  for (Type type : inits.getTypes()) {
    body.addArgument(getDestinationType(type), state.location);
    state.addTypes(type);
  }
}

SmallVector<OpFoldResult> NestOp::getExtents() {
  // Upstream's helper makes `i64` attributes, which equal no `index`.
  SmallVector<OpFoldResult> extents;
  auto dynamic = getDynamicExtents().begin();
  for (int64_t extent : getStaticExtents())
    extents.push_back(ShapedType::isDynamic(extent)
                          ? OpFoldResult(*dynamic++)
                          : getAsIndexOpFoldResult(getContext(), extent));
  return extents;
}

ParseResult NestOp::parse(OpAsmParser &parser, OperationState &state) {
  using Delimiter = OpAsmParser::Delimiter;
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> extents;
  auto &properties = state.getOrAddProperties<Properties>();
  Type indexType = parser.getBuilder().getIndexType();
  if (parser.parseArgumentList(arguments, Delimiter::Paren) ||
      parser.parseKeyword("in") ||
      parseDynamicIndexList(parser, extents, properties.static_extents,
                            /*valueTypes=*/nullptr, Delimiter::Paren) ||
      parser.resolveOperands(extents, indexType, state.operands))
    return failure();
  for (OpAsmParser::Argument &inductionVar : arguments)
    inductionVar.type = indexType;

  auto parseInit = [&]() -> ParseResult {
    OpAsmParser::UnresolvedOperand init;
    RankedTensorType type;
    if (parser.parseArgument(arguments.emplace_back()) || parser.parseEqual() ||
        parser.parseOperand(init) || parser.parseColonType(type))
      return failure();
    if (!BaseMemRefType::isValidElementType(type.getElementType()))
      return parser.emitError(init.location, "cannot store into ") << type;
    arguments.back().type = getDestinationType(type);
    state.addTypes(type);
    return parser.resolveOperand(init, type, state.operands);
  };
  if ((succeeded(parser.parseOptionalKeyword("outs")) &&
       parser.parseCommaSeparatedList(Delimiter::Paren, parseInit)) ||
      parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
      parser.parseRegion(*state.addRegion(), arguments))
    return failure();
  if (state.regions[0]->empty())
    state.regions[0]->emplaceBlock();
  properties.operandSegmentSizes = {
      static_cast<int32_t>(extents.size()),
      static_cast<int32_t>(state.operands.size() - extents.size())};
  return success();
}

void NestOp::print(OpAsmPrinter &printer) {
  printer << " (" << ValueRange(getInductionVars()) << ") in ";
  printDynamicIndexList(printer, *this, getDynamicExtents(), getStaticExtents(),
                        /*valueTypes=*/{}, AsmParser::Delimiter::Paren);
  if (!getInits().empty()) {
    printer << " outs(";
    llvm::interleaveComma(
        llvm::zip(getDestinations(), getInits()), printer, [&](auto pair) {
          auto [dest, init] = pair;
          printer << dest << " = " << init << " : " << init.getType();
        });
    printer << ")";
  }
  printer.printOptionalAttrDictWithKeyword(
      (*this)->getAttrs(),
      {getStaticExtentsAttrName(), getOperandSegmentSizeAttr()});
  printer << " ";
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
}

void NestOp::getAsmBlockArgumentNames(Region &region,
                                      OpAsmSetValueNameFn setName) {
  for (BlockArgument argument : region.getArguments())
    setName(argument, argument.getType().isIndex() ? "i" : "dest");
}

LogicalResult NestOp::verify() {
  if (failed(verifyListOfOperandsOrIntegers(*this, "extent", getNumLoops(),
                                            getStaticExtents(),
                                            getDynamicExtents())))
    return failure();
  for (int64_t extent : getStaticExtents())
    if (ShapedType::isStatic(extent) && extent < 0)
      return emitOpError("has the negative extent ") << extent;
  SmallVector<Type> expected(getNumLoops(), IndexType::get(getContext()));
  llvm::append_range(
      expected, llvm::map_range(getInits().getTypes(), getDestinationType));
  if (!llvm::equal(getBody()->getArgumentTypes(), expected))
    return emitOpError("expects one index argument for each loop, then one "
                       "memref for each init");
  if (!llvm::equal(getResultTypes(), getInits().getTypes()))
    return emitOpError("expects one result of each init's type");
  for (int64_t loop : getOrdered())
    if (loop < 0 || loop >= getNumLoops())
      return emitOpError("has no loop ") << loop << " to order";
  return success();
}

void NestOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  auto touchesOnlyItsOwn = [&](Operation *op) {
    if (isa<CheckOp, NestOp>(op) ||
        op->hasTrait<OpTrait::HasRecursiveMemoryEffects>())
      return true;
    auto interface = dyn_cast<MemoryEffectOpInterface>(op);
    if (!interface)
      return false;
    SmallVector<MemoryEffects::EffectInstance> inner;
    interface.getEffects(inner);
    return llvm::all_of(inner, [&](MemoryEffects::EffectInstance &effect) {
      auto dest = dyn_cast_or_null<BlockArgument>(effect.getValue());
      return dest && getRegion().isAncestor(dest.getParentRegion());
    });
  };
  WalkResult result = (*this)->walk([&](Operation *op) {
    return touchesOnlyItsOwn(op) ? WalkResult::advance()
                                 : WalkResult::interrupt();
  });
  if (result.wasInterrupted()) {
    effects.emplace_back(MemoryEffects::Read::get());
    effects.emplace_back(MemoryEffects::Write::get());
  }
}

//===----------------------------------------------------------------------===//
// Other ops
//===----------------------------------------------------------------------===//

LogicalResult StoreOp::verify() {
  if (std::ssize(getIndices()) != getDest().getType().getRank())
    return emitOpError("expects one index for each axis of the destination");
  return success();
}

void SparseRowOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (isa<MemRefType>(getIndptr().getType()))
    effects.emplace_back(MemoryEffects::Read::get(), &getIndptrMutable());
}

OpFoldResult BroadcastIndexOp::fold(FoldAdaptor adaptor) {
  if (getFrom() == getTo() || matchPattern(getIndex(), m_Zero()))
    return getIndex();
  if (auto to = dyn_cast_or_null<IntegerAttr>(adaptor.getTo())) {
    if (to.getInt() == 1)
      return IntegerAttr::get(getType(), 0);
    return getIndex();
  }
  // Broadcasting twice is broadcasting once.
  auto inner = getIndex().getDefiningOp<BroadcastIndexOp>();
  if (!inner || inner.getTo() != getFrom())
    return {};
  getIndexMutable().assign(inner.getIndex());
  getFromMutable().assign(inner.getFrom());
  return getResult();
}

LogicalResult CheckOp::verify() {
  if (getMessage().count("{}") != getValues().size())
    return emitOpError("expects one value for each '{}' of the message");
  return success();
}

LogicalResult CheckOp::canonicalize(CheckOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return failure();
  rewriter.eraseOp(op);
  return success();
}

/// Verifies an op whose `sizes` are its result's dynamic extents.
template <typename Op>
static LogicalResult verifySizes(Op op) {
  if (op.getSizes().size() != op.getType().getNumDynamicDims())
    return op.emitOpError("expects one size for each dynamic extent");
  return success();
}

LogicalResult ReshapeOp::verify() { return verifySizes(*this); }

OpFoldResult ReshapeOp::fold(FoldAdaptor) {
  if (auto inner = getSource().getDefiningOp<ReshapeOp>()) {
    getSourceMutable().assign(inner.getSource());
    return getResult();
  }
  if (getSource().getType() == getType() && getType().hasStaticShape())
    return getSource();
  return {};
}

LogicalResult AllocOp::verify() {
  if (getFill() && getFill().getType() != getType().getElementType())
    return emitOpError("expects a fill value of the element type");
  return verifySizes(*this);
}

LogicalResult ViewOp::verify() { return verifySizes(*this); }

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (!symbols.lookupNearestSymbolFrom(*this, getTaskAttr()))
    return emitOpError("names the task ")
           << getTaskAttr() << ", which does not exist";
  return success();
}

LogicalResult ContractOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (getEpilogue() &&
      !symbols.lookupNearestSymbolFrom(*this, getEpilogueAttr()))
    return emitOpError("names the epilogue ")
           << getEpilogueAttr() << ", which does not exist";
  return success();
}

LogicalResult ContractOp::verify() {
  if (getEpilogue() && (getClosure().size() < kNumTileArguments || getIsDone()))
    return emitOpError(
        "expects an epilogue to have four sizes, and to run on the host");
  if (getLoops().size() % 4 != 0)
    return emitOpError("expects an extent and three strides for each loop");
  Type sum = getA().getType().getElementType();
  if (sum.isBF16() || (sum.isF16() && getIsDone()))
    sum = Float32Type::get(getContext());
  if (getC().getType().getElementType() != sum)
    return emitOpError("expects sums of type ") << sum;
  return success();
}

//===----------------------------------------------------------------------===//
// LibraryOp
//===----------------------------------------------------------------------===//

LogicalResult LibraryOp::verify() {
  size_t count = 0;
  for (Type type : getResultTypes())
    count += cast<ShapedType>(type).getNumDynamicDims();
  if (getSizes().size() != count)
    return emitOpError("expects one size for each dynamic extent");
  return success();
}

ValueRange LibraryOp::getSizesOf(unsigned result) {
  auto count = [](Type type) {
    return cast<ShapedType>(type).getNumDynamicDims();
  };
  ValueRange sizes = getSizes();
  for (Value earlier : getResults().take_front(result))
    sizes = sizes.drop_front(count(earlier.getType()));
  return sizes.take_front(count(getResult(result).getType()));
}

void LibraryOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getOutputs().empty() && !getCommunicates())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}
