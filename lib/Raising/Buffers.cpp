//===- Buffers.cpp - Buffers as tensors -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Buffers first become cells, which have no aliases. Loop nests on cells then
// become `linalg` ops where they can, and last the cells become SSA values.
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"
#include "Cells.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

//===----------------------------------------------------------------------===//
// Preparation
//===----------------------------------------------------------------------===//

/// The contents of a constant global, or null.
static Value buildContents(ImplicitLocOpBuilder &b, memref::GetGlobalOp op) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op, op.getNameAttr());
  ElementsAttr contents = global.getConstantInitValue();
  return contents ? arith::ConstantOp::create(b, contents) : Value();
}

/// Whether `channel` may carry a view of a buffer, and not all of it. `whole`
/// has the channels that are assumed not to.
static bool carriesPart(const Channel &channel, DenseSet<Value> &whole) {
  if (!whole.insert(channel.values.front()).second)
    return false;
  return llvm::any_of(channel.inputs, [&](OpOperand *input) {
    Value value = input->get();
    while (isa_and_present<memref::AssumeAlignmentOp, memref::CastOp,
                           memref::MemorySpaceCastOp>(value.getDefiningOp()))
      value = getViewed(value);
    std::optional<Channel> earlier = findChannel(value);
    return getViewed(value) || (earlier && carriesPart(*earlier, whole));
  });
}

/// Whether a point of `op` may read an element that an earlier point has
/// written, other than through its own output. On tensors it would read the old
/// value. A product is exempt, since blocked algorithms apply it to disjoint
/// parts of one buffer.
static bool mayReadOwnWrites(linalg::LinalgOp op) {
  if (!op.hasPureBufferSemantics() || linalg::isaContractionOpInterface(op))
    return false;
  SetVector<Value> captures;
  getUsedValuesDefinedAbove(op->getRegions(), captures);
  return llvm::any_of(op.getDpsInitsMutable(), [&](OpOperand &init) {
    auto sharesBase = [&](Value other) {
      return getBase(other) == getBase(init.get());
    };
    return llvm::any_of(captures, sharesBase) ||
           llvm::any_of(op->getOpOperands(), [&](OpOperand &other) {
             return sharesBase(other.get()) &&
                    (other.get() != init.get() ||
                     op.getMatchingIndexingMap(&other) !=
                         op.getMatchingIndexingMap(&init));
           });
  });
}

/// Replaces the ops that are special cases of others.
static void simplify(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  auto yield = [&](Value value) {
    return
        [&b, value](OpBuilder &, Location) { scf::YieldOp::create(b, value); };
  };
  Value result;
  if (auto choice = dyn_cast<arith::SelectOp>(op);
      choice && isa<BaseMemRefType>(choice.getType())) {
    result = scf::IfOp::create(b, choice.getCondition(),
                               yield(choice.getTrueValue()),
                               yield(choice.getFalseValue()))
                 .getResult(0);
  } else if (auto global = dyn_cast<memref::GetGlobalOp>(op)) {
    if (Value contents = buildContents(b, global))
      result = convertAtBorder(b, contents, global.getType());
  } else if (auto alloc = dyn_cast<bufferization::AllocTensorOp>(op);
             alloc && !isSparse(alloc.getType())) {
    result = alloc.getCopy() ? Value(alloc.getCopy())
                             : tensor::EmptyOp::create(b, alloc.getType(),
                                                       alloc.getDynamicSizes());
  } else if (auto copy =
                 dyn_cast<bufferization::MaterializeInDestinationOp>(op);
             copy && copy.getResult()) {
    result = castTo(b, copy.getSource(), copy.getResult().getType());
  } else if (isa<bufferization::DeallocTensorOp>(op)) {
    op->erase();
  } else if (auto structured = dyn_cast<linalg::LinalgOp>(op);
             structured && mayReadOwnWrites(structured)) {
    IRRewriter rewriter(op);
    if (succeeded(linalg::linalgOpToLoops(rewriter, structured)))
      op->erase();
  }
  if (result) {
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }
}

//===----------------------------------------------------------------------===//
// From buffers to cells
//===----------------------------------------------------------------------===//

namespace {
/// Gives each base its own cell. A base is a new buffer, or one that a loop or
/// a branch yields. The latter may be the same memory as another base, so each
/// base has a number that identifies its memory at run time. After a write, the
/// cells with the same number get the new contents too.
class BufferRaiser {
public:
  BufferRaiser(func::FuncOp function, DenseSet<Value> raised)
      : function(function), raised(std::move(raised)) {}

  void run();

private:
  /// The cells in which a buffer passes along a channel.
  struct Transport {
    Value contents, number;
    /// For a part of a buffer, `contents` is all of it as a vector. These then
    /// hold the part's offset, sizes and strides.
    SmallVector<Value> layout;
  };

  void raise(ArrayRef<Operation *> ops);
  void raiseChannels(Operation *op);
  void send(ImplicitLocOpBuilder &b, Value buffer, const Transport &transport);
  void receive(ImplicitLocOpBuilder &b, Value buffer,
               const Transport &transport);
  void bind(ImplicitLocOpBuilder &b, Value base, Value contents,
            Value number = {});
  void bindStandIn(ImplicitLocOpBuilder &b, Value buffer, Value contents,
                   Value number = {});
  void replaceByPart(ImplicitLocOpBuilder &b, Value buffer, Value base,
                     ValueRange layout);
  void raisePoolView(ImplicitLocOpBuilder &b, memref::ViewOp op);
  void raiseDefinition(ImplicitLocOpBuilder &b, Operation *op);
  SmallVector<Value> raiseUse(ImplicitLocOpBuilder &b, Operation *op);
  void raiseStructured(ImplicitLocOpBuilder &b, DestinationStyleOpInterface op);
  Value raiseUpdate(ImplicitLocOpBuilder &b, Operation *op, Value buffer,
                    ValueRange indices);
  void updateAliases(const DenseMap<Value, SmallVector<Value>> &aliases);
  void eraseBuffers();

  func::FuncOp function;
  DenseSet<Value> raised;
  Views views;
  SmallVector<Value> bases;
  /// The values that carry a part of a buffer.
  DenseSet<Value> parts;
  /// The ops that make raised buffers and their views.
  SmallVector<Operation *> definitions;
  /// For each base: its number, and the op that first fills its cell.
  DenseMap<Value, Value> numbers;
  DenseMap<Value, Operation *> births;
  /// The base of rank 1 that stands for a pool, or for a value in `parts`.
  DenseMap<Value, Value> standIns;
  /// Counts the buffers that are made in loops.
  Value counter;
};
} // namespace

static Value createScalarCell(ImplicitLocOpBuilder &b) {
  return createCell(b, RankedTensorType::get({}, b.getIndexType()));
}

static Value loadScalar(ImplicitLocOpBuilder &b, Value cell) {
  return memref::LoadOp::create(b, cell, ValueRange());
}

void BufferRaiser::bind(ImplicitLocOpBuilder &b, Value base, Value contents,
                        Value number) {
  auto type = cast<RankedTensorType>(getRaisedType(base.getType()));
  Views::Sizes sizes;
  if (auto empty = contents.getDefiningOp<tensor::EmptyOp>())
    sizes = empty.getMixedSizes();
  else
    sizes = tensor::getMixedSizes(b, b.getLoc(), castTo(b, contents, type));
  Value cell = createCell(b, type);
  writeCell(b, cell, contents);
  births[base] = &*std::prev(b.getInsertionPoint());
  views.bind(base, cell, sizes);
  if (!number && births[base]->getParentOfType<LoopLikeOpInterface>()) {
    number = (Index(b, loadScalar(b, counter)) - 1).getValue();
    memref::StoreOp::create(b, number, counter, ValueRange());
  }
  numbers[base] = number ? number : Index(b, births.size()).getValue();
}

void BufferRaiser::bindStandIn(ImplicitLocOpBuilder &b, Value buffer,
                               Value contents, Value number) {
  Value base = standIns[buffer] =
      createCell(b, cast<RankedTensorType>(contents.getType()));
  bind(b, base, contents, number);
  definitions.push_back(base.getDefiningOp());
}

/// `layout` has the offset, the sizes and the strides of `buffer` in `base`.
void BufferRaiser::replaceByPart(ImplicitLocOpBuilder &b, Value buffer,
                                 Value base, ValueRange layout) {
  size_t rank = layout.size() / 2;
  Value view = memref::ReinterpretCastOp::create(
      b, cast<MemRefType>(buffer.getType()), base, layout[0],
      layout.slice(1, rank), layout.take_back(rank));
  views.add(b, view);
  raised.insert(view);
  definitions.push_back(view.getDefiningOp());
  buffer.replaceAllUsesWith(view);
}

void BufferRaiser::send(ImplicitLocOpBuilder &b, Value buffer,
                        const Transport &transport) {
  Value base = getBase(buffer), contents = views.read(b, base);
  Type type = getRaisedType(transport.contents.getType());
  if (!transport.layout.empty()) {
    contents = reshapeTo(b, contents, type, {product(b, views.getSizes(base))});
    for (auto [part, cell] :
         llvm::zip_equal(views.describe(b, buffer), transport.layout))
      memref::StoreOp::create(b, part, cell, ValueRange());
  }
  writeCell(b, transport.contents, contents);
  memref::StoreOp::create(b, numbers.at(base), transport.number, ValueRange());
}

void BufferRaiser::receive(ImplicitLocOpBuilder &b, Value buffer,
                           const Transport &transport) {
  Value contents = readCell(b, transport.contents),
        number = loadScalar(b, transport.number);
  if (transport.layout.empty())
    return bind(b, buffer, contents, number);
  bindStandIn(b, buffer, contents, number);
  replaceByPart(b, buffer, standIns[buffer],
                llvm::map_to_vector(transport.layout, [&](Value cell) {
                  return loadScalar(b, cell);
                }));
}

void BufferRaiser::raiseChannels(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  SmallVector<std::pair<Channel, Transport>, 0> carried;
  for (const Channel &channel : getChannels(op)) {
    Value first = channel.values.front();
    if (!raised.contains(first))
      continue;
    auto type = cast<RankedTensorType>(getRaisedType(first.getType()));
    bool isPart = parts.contains(first);
    Transport transport{
        createCell(b, isPart ? type.clone(ShapedType::kDynamic) : type),
        createScalarCell(b),
        {}};
    for (int64_t i = 0; isPart && i <= 2 * type.getRank(); ++i)
      transport.layout.push_back(createScalarCell(b));
    carried.emplace_back(channel, transport);
  }
  auto sendFrom = [&](Operation *sender) {
    b.setInsertionPoint(sender);
    for (auto &[channel, transport] : carried)
      for (OpOperand *input : channel.inputs)
        if (input->getOwner() == sender)
          send(b, input->get(), transport);
  };
  auto receiveAll = [&](ValueRange values) {
    for (auto &[channel, transport] : carried)
      for (Value value : channel.values)
        if (llvm::is_contained(values, value))
          receive(b, value, transport);
  };
  sendFrom(op);
  for (Region &region : op->getRegions()) {
    if (region.empty())
      continue;
    SmallVector<Operation *> body(llvm::make_pointer_range(region.front()));
    b.setInsertionPointToStart(&region.front());
    receiveAll(region.getArguments());
    raise(body);
    sendFrom(body.back());
  }
  b.setInsertionPointAfter(op);
  receiveAll(op->getResults());
}

void BufferRaiser::raisePoolView(ImplicitLocOpBuilder &b, memref::ViewOp op) {
  int64_t width = op.getType().getElementTypeBitWidth() / 8;
  Index shift(b, getAsOpFoldResult(op.getByteShift()));
  if (Value isAligned = (shift % width).eq(0); !isTrue(isAligned))
    cf::AssertOp::create(b, isAligned,
                         "the view is not aligned to its elements");
  SmallVector<OpFoldResult> sizes = getMixedValues(op.getType().getShape(),
                                                   op.getSizes(), b),
                            layout = {shift / width};
  layout.append(sizes);
  for (size_t axis : llvm::seq(sizes.size()))
    layout.push_back(product(b, ArrayRef(sizes).drop_front(axis + 1)));
  replaceByPart(b, op, standIns.at(op.getSource()),
                getValueOrCreateConstantIndexOp(b, b.getLoc(), layout));
}

void BufferRaiser::raiseDefinition(ImplicitLocOpBuilder &b, Operation *op) {
  Value buffer = op->getResult(0);
  auto type = cast<RankedTensorType>(getRaisedType(buffer.getType()));
  if (auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(op))
    op->getResults().drop_front().replaceAllUsesWith(
        views.describe(b, metadata.getSource()));
  if (auto view = dyn_cast<memref::ViewOp>(op))
    return raisePoolView(b, view);
  if (getViewed(buffer))
    return views.add(b, buffer);
  if (Type pooled = getPooledType(buffer)) {
    Index bytes = type.hasStaticShape() ? Index(b, type.getDimSize(0))
                                        : Index(b, op->getOperand(0));
    OpFoldResult count = bytes / (pooled.getIntOrFloatBitWidth() / 8);
    return bindStandIn(b, buffer, tensor::EmptyOp::create(b, count, pooled));
  }
  Value contents =
      TypeSwitch<Operation *, Value>(op)
          .Case<memref::AllocOp, memref::AllocaOp>([&](auto alloc) {
            return tensor::EmptyOp::create(b, type, alloc.getDynamicSizes());
          })
          .Case(
              [&](bufferization::ToBufferOp copy) { return copy.getTensor(); })
          .Case([&](bufferization::CloneOp copy) {
            return views.read(b, copy.getInput());
          })
          .Case([&](memref::ReallocOp copy) {
            Value old = views.read(b, copy.getSource()),
                  larger = tensor::EmptyOp::create(
                      b, type, op->getOperands().drop_front());
            OpFoldResult zero = b.getIndexAttr(0), one = b.getIndexAttr(1),
                         kept = Index(b, tensor::getMixedSize(b, b.getLoc(),
                                                              old, 0))
                                    .min(tensor::getMixedSize(b, b.getLoc(),
                                                              larger, 0));
            return tensor::InsertSliceOp::create(
                b, tensor::ExtractSliceOp::create(b, old, zero, kept, one),
                larger, zero, kept, one);
          })
          .Default([&](Operation *) {
            return tensor::EmptyOp::create(
                b, type,
                SmallVector<Value>(type.getNumDynamicDims(),
                                   Index(b, 0).getValue()));
          });
  bind(b, buffer, contents);
}

void BufferRaiser::raiseStructured(ImplicitLocOpBuilder &b,
                                   DestinationStyleOpInterface op) {
  OperationState state(op.getLoc(), op->getName());
  for (OpOperand &operand : op->getOpOperands()) {
    Value value = operand.get();
    state.addOperands(isa<MemRefType>(value.getType()) ? views.read(b, value)
                                                       : value);
    if (op.isDpsInit(&operand))
      state.addTypes(state.operands.back().getType());
  }
  state.addAttributes(op->getAttrs());
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  for (auto [buffer, result] :
       llvm::zip_equal(op.getDpsInits(), b.create(state)->getResults()))
    views.write(b, buffer, result);
}

/// One thread runs the raised code, so an atomic update is a load and a store.
Value BufferRaiser::raiseUpdate(ImplicitLocOpBuilder &b, Operation *op,
                                Value buffer, ValueRange indices) {
  SmallVector<Value> place = views.locate(b, buffer, indices);
  Value old = memref::LoadOp::create(b, views.getCell(buffer), place), updated;
  if (auto plain = dyn_cast<memref::AtomicRMWOp>(op)) {
    updated =
        buildCombine(b, b.getLoc(), plain.getKind(), old, plain.getValue());
  } else {
    Block &body = op->getRegion(0).front();
    body.getArgument(0).replaceAllUsesWith(old);
    updated = body.back().getOperand(0);
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           body.getOperations(), body.begin(),
                                           body.back().getIterator());
  }
  memref::StoreOp::create(b, updated, views.getCell(buffer), place);
  return isa<memref::AtomicRMWOp>(op) ? old : updated;
}

/// Builds what `op` does to cells, and returns its results.
SmallVector<Value> BufferRaiser::raiseUse(ImplicitLocOpBuilder &b,
                                          Operation *op) {
  SmallVector<Value> results;
  TypeSwitch<Operation *>(op)
      .Case([&](memref::LoadOp load) {
        results.push_back(memref::LoadOp::create(
            b, views.getCell(load.getMemRef()),
            views.locate(b, load.getMemRef(), load.getIndices())));
      })
      .Case([&](memref::StoreOp store) {
        memref::StoreOp::create(
            b, store.getValue(), views.getCell(store.getMemRef()),
            views.locate(b, store.getMemRef(), store.getIndices()));
      })
      .Case<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>([&](auto update) {
        results.push_back(
            raiseUpdate(b, op, update.getMemref(), update.getIndices()));
      })
      .Case([&](memref::CopyOp copy) {
        views.write(b, copy.getTarget(), views.read(b, copy.getSource()));
      })
      .Case([&](bufferization::ToTensorOp copy) {
        results.push_back(
            castTo(b, views.read(b, copy.getBuffer()), copy.getType()));
      })
      .Case([&](bufferization::MaterializeInDestinationOp copy) {
        views.write(b, copy.getDest(), copy.getSource());
      })
      .Case([&](DestinationStyleOpInterface structured) {
        raiseStructured(b, structured);
      })
      .Case([&](memref::DimOp dim) {
        Index size(b, 0), axis(b, dim.getIndex());
        for (auto [number, own] :
             llvm::enumerate(views.getSizes(dim.getSource())))
          size = Index(b, own).where(axis.eq(number), size);
        results.push_back(size.getValue());
      })
      .Case([&](memref::RankOp rank) {
        results.push_back(
            Index(b, views.getSizes(rank.getMemref()).size()).getValue());
      })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        // Any addresses will do that keep different buffers apart.
        constexpr int64_t kSpacing = int64_t(1) << 44;
        results.push_back(
            (Index(b, numbers.at(getBase(address.getSource()))) * kSpacing)
                .getValue());
      })
      .Case([&](bufferization::DeallocOp) {
        results.resize(op->getNumResults(),
                       arith::ConstantIntOp::create(b, 0, 1));
      })
      .Case([&](bufferization::CloneOp) {
        results.push_back(convertAtBorder(b, views.read(b, op->getOperand(0)),
                                          op->getResult(0).getType()));
      })
      .Case([&](memref::ReshapeOp reshape) {
        Value shape = reshape.getShape();
        results.push_back(memref::ReshapeOp::create(
            b, reshape.getType(), reshape.getSource(),
            convertAtBorder(b, views.read(b, shape), shape.getType())));
      });
  return results;
}

void BufferRaiser::raise(ArrayRef<Operation *> ops) {
  auto isRaised = [&](Value value) { return raised.contains(value); };
  for (Operation *op : ops) {
    if (hasChannels(op)) {
      raiseChannels(op);
      continue;
    }
    for (Region &region : op->getRegions())
      for (Block &block : region)
        raise(llvm::to_vector(llvm::make_pointer_range(block)));
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (llvm::any_of(op->getResults(), isRaised)) {
      raiseDefinition(b, op);
      definitions.push_back(op);
    } else if (llvm::any_of(op->getOperands(), isRaised) &&
               !op->hasTrait<OpTrait::IsTerminator>()) {
      op->replaceAllUsesWith(raiseUse(b, op));
      op->erase();
    }
  }
}

/// Copies each write to the aliases of its cell. It does so as late as it can,
/// so that a loop nest that does not use an alias stays plain.
void BufferRaiser::updateAliases(
    const DenseMap<Value, SmallVector<Value>> &aliases) {
  DominanceInfo dominance;
  auto resolve = [&](Value base) { return standIns.lookup_or(base, base); };
  SetVector<std::tuple<Operation *, Value, Value>> updates;
  for (Value original : bases) {
    Value written = resolve(original);
    for (Value other : aliases.lookup(original)) {
      Value alias = resolve(other);
      auto usesAlias = [&](Operation *op) {
        return llvm::any_of(
            views.getCell(alias).getUsers(),
            [&](Operation *user) { return op->isAncestor(user); });
      };
      for (Operation *write : views.getCell(written).getUsers()) {
        if (isa<bufferization::ToTensorOp, memref::LoadOp>(write) ||
            write == births[written] ||
            !dominance.properlyDominates(views.getCell(alias), write))
          continue;
        while (write->getBlock() != births[written]->getBlock() &&
               !usesAlias(write->getParentOp()))
          write = write->getParentOp();
        updates.insert({write, written, alias});
      }
    }
  }
  for (auto [write, written, alias] : updates) {
    ImplicitLocOpBuilder b(write->getLoc(), write->getContext());
    b.setInsertionPointAfter(write);
    auto branch =
        scf::IfOp::create(b, Index(b, numbers[written]).eq(numbers[alias]));
    b.setInsertionPointToStart(branch.thenBlock());
    views.write(b, alias,
                reshapeTo(b, views.read(b, written),
                          getRaisedType(alias.getType()),
                          views.getSizes(alias)));
  }
}

/// Only channels still use the buffers. They get poison, and are dead.
void BufferRaiser::eraseBuffers() {
  for (Operation *op : llvm::reverse(definitions)) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (Value buffer = op->getResult(0); !buffer.use_empty())
      buffer.replaceAllUsesWith(ub::PoisonOp::create(b, buffer.getType()));
    op->erase();
  }
}

void BufferRaiser::run() {
  function.walk([&](Block *block) {
    SmallVector<Value> values(block->getArguments());
    for (Operation &op : *block)
      llvm::append_range(values, op.getResults());
    for (Value value : values) {
      if (!raised.contains(value) || getViewed(value))
        continue;
      bases.push_back(value);
      DenseSet<Value> whole;
      if (std::optional<Channel> channel = findChannel(value);
          channel && carriesPart(*channel, whole))
        parts.insert(value);
    }
  });
  DominanceInfo dominance;
  DenseMap<Value, SmallVector<Value>> aliases = findAliases(bases, dominance);

  SmallVector<Operation *> body(llvm::make_pointer_range(function.front()));
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  counter = createScalarCell(b);
  raise(body);
  updateAliases(aliases);
  eraseBuffers();
}

void raising::raiseBuffers(func::FuncOp function, Obstacles &obstacles) {
  function.walk(simplify);
  lowerAffine(function);
  if (!hasType(function, llvm::IsaPred<BaseMemRefType>) ||
      !function.getBody().hasOneBlock())
    return;
  serializeLoops(function);
  // A loop that yields the buffer that it was given then captures it instead.
  eraseDeadOps(function);
  BufferRaiser(function, findRaisableBuffers(function, obstacles)).run();
  promoteCells(function, /*onlyScalars=*/true);
  raiseNests(function);
  promoteCells(function, /*onlyScalars=*/false);
}
