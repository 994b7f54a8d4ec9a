//===- Tasks.cpp - Cutting a nest into tasks ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tasks.h"

#include "CostlyArms.h"
#include "StackBuffers.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// The number of scalar operations that makes a task worth handing to another
/// thread. It amounts to a few microseconds of vector code.
static constexpr int64_t taskWork = 1 << 17;
/// The number of tasks must not depend on the number of threads, so this limit
/// is high enough to balance the load over many.
static constexpr int64_t maxTasks = 1024;
/// The limit for tasks that each need a private copy of a result.
static constexpr int64_t maxCopyingTasks = 128;
/// The most rows that one task adds up, which bounds the rounding error.
static constexpr int64_t maxSummedRows = 1024;

//===----------------------------------------------------------------------===//
// Planning
//===----------------------------------------------------------------------===//

/// A bound on `extent` that is known before `nest` runs, or null. The last
/// block of rows may be shorter than the others.
static OpFoldResult findBound(NestOp nest, OpFoldResult extent) {
  auto value = dyn_cast<Value>(extent);
  if (!value || isDefinedOutside(nest, value))
    return extent;
  auto least = value.getDefiningOp<arith::MinSIOp>();
  return least ? findBound(nest, getAsOpFoldResult(least.getRhs())) : nullptr;
}

static bool canRunInTask(NestOp nest, Operation *op) {
  auto isOutside = [&](Value value) { return isDefinedOutside(nest, value); };
  if (auto alloc = dyn_cast<AllocOp>(op))
    return llvm::all_of(alloc.getSizes(), [&](Value size) {
      return bool(findBound(nest, size));
    });
  if (auto release = dyn_cast<ReleaseOp>(op))
    return release.getSource().getDefiningOp<AllocOp>() &&
           !isOutside(release.getSource());
  return isa<CheckOp, ContractOp, NestOp, SparseRowOp>(op) || Access::get(op) ||
         op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
         isMemoryEffectFree(op);
}

/// If `nest` loops over the entries of the sparse row that the first loop of
/// `root` selects, returns the `indptr`. Returns null otherwise.
static Value getIndptr(NestOp root, NestOp nest) {
  SparseRowOp row = getSparseRow(nest);
  if (!row || !root.getNumLoops() ||
      row.getRow() != root.getInductionVars()[0] ||
      !isDefinedOutside(root, row.getIndptr()))
    return nullptr;
  return row.getIndptr();
}

static Index readPosition(ImplicitLocOpBuilder &builder, Value indptr,
                          Index row) {
  Value position = memref::LoadOp::create(builder, indptr, row.getValue());
  return {builder,
          arith::IndexCastOp::create(builder, builder.getIndexType(), position)
              .getResult()};
}

static int64_t estimatePointWork(NestOp leaf) {
  int64_t width = computesInF64(leaf) ? 2 : 1;
  return 1 + width * (getArithmeticCost(leaf) - getFallBackCost(leaf)) +
         CostModel(leaf).estimateAccessCost(leaf);
}

double kernel::countPointsPerTask(NestOp leaf) {
  return double(taskWork) / double(estimatePointWork(leaf));
}

static Index estimateWork(ImplicitLocOpBuilder &builder, NestOp root,
                          NestOp nest) {
  Index work(builder, isLeaf(nest) ? estimatePointWork(nest) : 1);
  for (auto inner : nest.getOps<NestOp>())
    work = work + estimateWork(builder, root, inner) + 64;
  if (Value indptr = getIndptr(root, nest)) {
    Index numRows(builder, root.getExtents().front());
    work = work * (readPosition(builder, indptr, numRows) / numRows.max(1) + 1);
  }
  auto multiply = [&](Index &count, OpFoldResult extent) {
    if (OpFoldResult bound = findBound(root, extent))
      count = count * bound;
  };
  for (auto product : nest.getOps<ContractOp>()) {
    Index points(builder, 1);
    // Each loop has an extent and three strides.
    for (size_t i = 0; i < product.getLoops().size(); i += 4)
      multiply(points, getAsOpFoldResult(product.getLoops()[i]));
    work = work + points;
  }
  for (OpFoldResult extent : nest.getExtents())
    multiply(work, extent);
  return work;
}

/// Builds a condition under which `index` is different in different iterations
/// of `loop`. Returns null if none is known.
static Value isInjective(ImplicitLocOpBuilder &builder, NestOp nest,
                         unsigned loop, Value index) {
  Value inductionVar = nest.getInductionVars()[loop];
  auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
  if (broadcast && broadcast.getIndex() == inductionVar &&
      isDefinedOutside(nest, broadcast.getTo()))
    return Index(builder, broadcast.getTo()).ne(1);
  auto variesAsItShould = [&](Value other) {
    return Variations(nest, other)[index].kind ==
           (other == inductionVar ? Variation::Constant : Variation::None);
  };
  if (index == inductionVar ||
      (isSimple(nest) &&
       llvm::all_of(nest.getInductionVars(), variesAsItShould)))
    return arith::ConstantIntOp::create(builder, 1, 1);
  return nullptr;
}

static Value isDisjoint(ImplicitLocOpBuilder &builder, NestOp nest,
                        unsigned loop, ArrayRef<Access> accesses) {
  if (loop == 0 && accesses.size() == 1 &&
      accesses[0].getOp()->hasAttr(kExclusiveAttrName))
    return arith::ConstantIntOp::create(builder, 1, 1);
  for (auto [axis, index] : llvm::enumerate(accesses[0].getIndices())) {
    auto agrees = [&](Access other) {
      return other.getIndices()[axis] == index;
    };
    if (llvm::all_of(accesses, agrees))
      if (Value condition = isInjective(builder, nest, loop, index))
        return condition;
  }
  return arith::ConstantIntOp::create(builder, 0, 1);
}

FailureOr<TaskPlan> kernel::planTasks(NestOp nest) {
  // A view stands for the reference of its source.
  nest.walk([](ReleaseOp release) {
    for (ViewOp view; (view = release.getSource().getDefiningOp<ViewOp>()) &&
                      !view.getBorrowed();)
      release.getSourceMutable().set(view.getSource());
  });
  if (nest.walk([&](Operation *op) {
            return WalkResult(success(canRunInTask(nest, op)));
          })
          .wasInterrupted())
    return failure();

  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  TaskPlan plan;
  plan.work = estimateWork(builder, nest, nest).getFoldResult();
  nest.walk([&](NestOp inner) {
    plan.indptr = plan.indptr ? plan.indptr : getIndptr(nest, inner);
  });
  plan.numLoops = nest.getNumLoops();
  for (unsigned loop : nest.getOrdered())
    plan.numLoops = std::min(plan.numLoops, loop);

  llvm::MapVector<Value, SmallVector<Access>> buffers;
  for (Access access : getAccesses(nest))
    if (isDefinedOutside(nest, access.getBase()))
      buffers[access.getBase()].push_back(access);
  for (ArrayRef<Access> accesses : llvm::make_second_range(buffers)) {
    const Access *combining = llvm::find_if(accesses, [](Access access) {
      return access.getStore() &&
             access.getStore().getKind() != AtomicRMWKind::assign;
    });
    if (combining == accesses.end())
      continue;
    TaskPlan::Shared shared{combining->getStore(), {}};
    for (unsigned loop : llvm::seq(plan.numLoops))
      shared.isDisjoint.push_back(isDisjoint(builder, nest, loop, accesses));
    auto countWhile = [&](auto predicate) -> unsigned {
      return llvm::find_if_not(shared.isDisjoint, predicate) -
             shared.isDisjoint.begin();
    };

    bool canCopy = llvm::all_of(accesses, [&](Access access) {
      return access.getStore() &&
             access.getStore().getKind() == shared.store.getKind();
    });
    if (!canCopy) {
      plan.numLoops =
          countWhile([](Value v) { return matchPattern(v, m_One()); });
      continue;
    }
    // If the first few loops write disjoint elements, split only those, so that
    // no private copies are needed. A leaf's last loop is ignored: its blocks
    // are so long that the cost of copies does not matter.
    unsigned disjoint =
        countWhile([](Value v) { return !matchPattern(v, m_Zero()); });
    ArrayRef<int64_t> leading = nest.getStaticExtents().take_front(disjoint);
    if (disjoint + isLeaf(nest) < plan.numLoops &&
        getStaticVolume(leading).value_or(INT64_MAX) >= 4)
      plan.numLoops = disjoint;
    plan.shared.push_back(std::move(shared));
  }
  return plan;
}

//===----------------------------------------------------------------------===//
// Launching
//===----------------------------------------------------------------------===//

Index kernel::countTasks(Index work) { return (work / taskWork).min(maxTasks); }

Index kernel::countCopies(Index work, Index size) {
  // Filling and merging a private copy must be a small part of a task's work.
  constexpr int64_t workPerElement = 256;
  return work / (size * workPerElement);
}

func::FuncOp kernel::outlineTask(scf::ExecuteRegionOp holder, StringRef name,
                                 SymbolTable &symbols,
                                 SmallVectorImpl<Value> &captures) {
  Region &body = holder.getRegion();
  auto builder =
      ImplicitLocOpBuilder::atBlockEnd(holder.getLoc(), &body.front());
  func::ReturnOp::create(builder);
  llvm::append_range(captures, isolate(body));
  auto function = func::FuncOp::create(
      holder.getLoc(), name,
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.setPrivate();
  function->setAttr(outlinedAttrName, builder.getUnitAttr());
  function.getBody().takeBody(body);
  symbols.insert(function,
                 holder->getParentOfType<func::FuncOp>()->getIterator());
  return function;
}

static Index roundUp(Index size, int64_t multiple) {
  return size.ceilDiv(multiple) * multiple;
}

/// Finds the first row of `task` by binary search, so that each of the `count`
/// tasks gets about the same number of rows plus entries.
static Index findFirstRow(ImplicitLocOpBuilder &builder, Value indptr,
                          Index numRows, Index task, Index count) {
  Index goal =
      (readPosition(builder, indptr, numRows) + numRows).ceilDiv(count) * task;
  return findFirst(builder, {builder, 0}, numRows, [&](Index row) {
    return (readPosition(builder, indptr, row) + row).lt(goal);
  });
}

namespace {
/// The private copies of a shared buffer, one for each task but the first.
struct Copies {
  Value buffer;
  AtomicRMWKind kind;
  /// The buffer's length, and the distance from one copy to the next. Both are
  /// 0 at run time if no copies are needed.
  Index size, stride;
  Value memory = {};
};

class Launcher {
public:
  explicit Launcher(NestOp nest)
      : nest(nest), builder(nest.getLoc(), nest),
        cacheLineBytes(Target::get(nest).cacheLineBytes) {}

  void launch(const TaskPlan &plan, StringRef name, SymbolTable &symbols);

private:
  void findCopies(const TaskPlan &plan, ArrayRef<OpFoldResult> extents);
  Index chooseCount(Index work, Index points);
  /// Replaces the buffers that the nest allocates by views of `scratch`, except
  /// for those that `ad-use-stack` will take.
  /// Returns the bytes that `scratch` needs.
  Index placeInScratch(Value scratch);
  void redirectToCopies(Index task);
  void buildPointLoop(ArrayRef<OpFoldResult> extents, Index begin, Index end);
  void mergeCopies(Index count, StringRef name, SymbolTable &symbols);

  NestOp nest;
  ImplicitLocOpBuilder builder;
  int64_t cacheLineBytes;
  SmallVector<Copies> copies;
};
} // namespace

void Launcher::findCopies(const TaskPlan &plan,
                          ArrayRef<OpFoldResult> extents) {
  for (TaskPlan::Shared shared : plan.shared) {
    Value isOwned = arith::ConstantIntOp::create(builder, 1, 1);
    for (auto [extent, isDisjoint] : llvm::zip(extents, shared.isDisjoint))
      isOwned = builder.createOrFold<arith::AndIOp>(
          builder.createOrFold<arith::OrIOp>(Index(builder, extent).le(1),
                                             isDisjoint),
          isOwned);
    Value buffer = shared.store.getDest();
    Index size =
        Index(builder, 0).where(isOwned, getExtent(builder, buffer, 0));
    int64_t perLine =
        cacheLineBytes / getElementBytes(getElementTypeOrSelf(buffer));
    if (!size.is(0))
      copies.push_back(
          {buffer, shared.store.getKind(), size, roundUp(size, perLine)});
  }
}

Index Launcher::chooseCount(Index work, Index points) {
  Index count = countTasks(work);
  if (!copies.empty()) {
    count = count.min(maxCopyingTasks);
    Index copied(builder, 1);
    for (const Copies &copy : copies)
      copied = copied + copy.size;
    // A nest of products has few tasks otherwise, and each already adds as much
    // as a copy takes.
    int64_t discount = nest.getOps<ContractOp>().empty() ? 1 : 4;
    count = count.max(points / maxSummedRows)
                .min(countCopies(work * discount, copied));
  }
  // A few tasks balance better if their number is even. Each thread then also
  // gets the same part of the data in one kernel as in the next.
  return (count - count % 2).min(points).max(1);
}

Index Launcher::placeInScratch(Value scratch) {
  struct Slot {
    Index offset;
    int64_t elementBytes;
    Extents shape;
    Value user;
  };
  SmallVector<Slot, 0> slots;
  Index bytes(builder, 0);
  nest.walk([&](Operation *op) {
    if (auto release = dyn_cast<ReleaseOp>(op)) {
      if (release.getSource().getDefiningOp<AllocOp>())
        return;
      for (Slot &slot : slots)
        if (slot.user == release.getSource() &&
            slot.user.getParentBlock() == release->getBlock())
          slot.user = nullptr;
      return release.erase();
    }
    auto alloc = dyn_cast<AllocOp>(op);
    if (!alloc || fitsStack(alloc))
      return;
    Type elementType = alloc.getType().getElementType();
    int64_t elementBytes = getElementBytes(elementType);
    Extents own = getExtents(builder, alloc), shape = own;
    for (OpFoldResult &extent : shape)
      extent = findBound(nest, extent);
    Slot *slot = llvm::find_if(slots, [&](const Slot &slot) {
      return !slot.user && slot.elementBytes == elementBytes &&
             slot.shape == shape;
    });
    if (slot == slots.end()) {
      slot = &slots.emplace_back(Slot{bytes, elementBytes, shape, nullptr});
      bytes = bytes +
              roundUp(product(builder, shape) * elementBytes, cacheLineBytes);
    }
    ImplicitLocOpBuilder inner(alloc.getLoc(), alloc);
    slot->user =
        buildView(inner, alloc.getLoc(), scratch, own, elementType,
                  Index(inner, slot->offset.getFoldResult()).getValue());
    alloc.replaceAllUsesWith(slot->user);
    alloc.erase();
  });
  return bytes;
}

void Launcher::redirectToCopies(Index task) {
  for (const Copies &copy : copies) {
    Location loc = builder.getLoc();
    Index size = copy.size.where(task.gt(0), 0);
    Value own =
        buildView(builder, loc, copy.memory, getExtents(builder, copy.buffer),
                  Type(), ((task - 1) * copy.stride).getValue());
    own = builder.createOrFold<memref::CastOp>(copy.buffer.getType(), own);
    buildFill(
        builder, own, size.getFoldResult(),
        buildIdentity(builder, loc, copy.kind, getElementTypeOrSelf(own)));
    Value target =
        arith::SelectOp::create(builder, size.gt(0), own, copy.buffer);
    Value(copy.buffer).replaceUsesWithIf(target, [&](OpOperand &use) {
      return nest->isAncestor(use.getOwner());
    });
  }
}

/// Replaces the leading loops by one loop over their linearized iterations from
/// `begin` to `end`. The original induction variables advance like an odometer.
void Launcher::buildPointLoop(ArrayRef<OpFoldResult> extents, Index begin,
                              Index end) {
  SmallVector<Value> first(extents.size());
  Index rest = begin;
  for (size_t loop = extents.size(); loop-- > 1;) {
    Index extent = Index(builder, extents[loop]).max(1);
    first[loop] = (rest % extent).getValue();
    rest = rest / extent;
  }
  if (!first.empty())
    first[0] = rest.getValue();

  auto buildBody = [&](OpBuilder &, Location, Value, ValueRange indices) {
    nest->moveBefore(builder.getBlock(), builder.getBlock()->end());
    SmallVector<Value> next(indices);
    Index carry(builder, 1);
    for (size_t loop = extents.size(); loop-- > 0;) {
      eraseLoop(nest, loop, indices[loop]);
      Index index = carry + indices[loop];
      if (loop) {
        Value wraps = index.eq(extents[loop]);
        index = Index(builder, 0).where(wraps, index);
        carry = Index(builder, 1).where(wraps, 0);
      }
      next[loop] = index.getValue();
    }
    scf::YieldOp::create(builder, next);
  };
  scf::ForOp::create(builder, begin.getValue(), end.getValue(),
                     Index(builder, 1).getValue(), first, buildBody);
}

void Launcher::mergeCopies(Index count, StringRef name, SymbolTable &symbols) {
  Location loc = builder.getLoc();
  for (const Copies &copy : copies) {
    // Each task takes a range of the elements, and adds the copies in order.
    constexpr int64_t workPerElement = 8;
    Index work(builder, 0), numBlocks(builder, 1), block = copy.size;
    ArrayRef<int64_t> shape =
        cast<ShapedType>(copy.buffer.getType()).getShape();
    if (getStaticVolume(shape).value_or(INT64_MAX) > cacheLineBytes) {
      work = (count - 1) * copy.size * workPerElement;
      block = roundUp(copy.size.ceilDiv(countTasks(work).max(1)).max(1),
                      cacheLineBytes);
      numBlocks = copy.size.ceilDiv(block);
    }
    auto mergeBlock = [&](ValueRange number, ValueRange) {
      Index start = numBlocks.is(1) ? Index(builder, 0) : block * number[0];
      Extents extents = {count - 1, (copy.size - start).min(block)};
      buildNest(builder, loc, extents, /*inits=*/{},
                [&](ValueRange loops, ValueRange) {
                  Index element = start + loops[1];
                  Value term = memref::LoadOp::create(
                      builder, copy.memory,
                      (copy.stride * loops[0] + element).getValue());
                  StoreOp::create(builder, copy.kind, term, copy.buffer,
                                  element.getValue());
                });
    };
    NestOp merge = buildNest(builder, loc, numBlocks.getFoldResult(),
                             /*inits=*/{}, mergeBlock);
    ReleaseOp::create(builder, copy.memory);
    launchTasks(merge, {/*shared=*/{}, /*numLoops=*/1, work, /*indptr=*/{}},
                (name + ".merge").str(), symbols);
  }
}

void Launcher::launch(const TaskPlan &plan, StringRef name,
                      SymbolTable &symbols) {
  Extents extents = nest.getExtents();
  assert(plan.numLoops <= extents.size() &&
         "the nest must not lose loops after it is planned");
  extents.truncate(plan.numLoops);
  findCopies(plan, extents);
  Index points = product(builder, extents);
  Index chunk =
      points.ceilDiv(chooseCount({builder, plan.work}, points)).max(1);
  Index count = points.ceilDiv(chunk).max(1);
  if (count.is(1)) {
    if (!nest.walk(
                 [](AllocOp op) { return WalkResult(success(fitsStack(op))); })
             .wasInterrupted())
      return;
    copies.clear();
  }
  for (Copies &copy : copies) {
    Type type = MemRefType::get(ShapedType::kDynamic,
                                getElementTypeOrSelf(copy.buffer));
    copy.memory =
        AllocOp::create(builder, type, ((count - 1) * copy.stride).getValue(),
                        /*fill=*/Value());
  }

  // The task is built in place, and then made a function.
  Location loc = builder.getLoc();
  auto holder = scf::ExecuteRegionOp::create(builder, TypeRange());
  Block &body = holder.getRegion().emplaceBlock();
  Index task(builder, body.addArgument(builder.getIndexType(), loc));
  Value scratch = body.addArgument(
      MemRefType::get(ShapedType::kDynamic, builder.getI8Type()), loc);
  builder.setInsertionPoint(holder);
  Index scratchBytes = placeInScratch(scratch);
  builder.setInsertionPointToStart(&body);
  redirectToCopies(task);
  auto getStart = [&](Index number) {
    return plan.indptr && plan.numLoops == 1
               ? findFirstRow(builder, plan.indptr, points, number, count)
               : (number * chunk).min(points);
  };
  Index begin = getStart(task);
  buildPointLoop(extents, begin, getStart(task + 1));
  SmallVector<Value> captures;
  func::FuncOp function = outlineTask(holder, name, symbols, captures);

  builder.setInsertionPoint(holder);
  LaunchOp::create(builder, function.getName(), count.getValue(),
                   scratchBytes.getValue(), captures);
  mergeCopies(count, name, symbols);
  holder.erase();
}

void kernel::launchTasks(NestOp nest, const TaskPlan &plan, StringRef name,
                         SymbolTable &symbols) {
  Launcher(nest).launch(plan, name, symbols);
}
