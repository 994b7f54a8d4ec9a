//===- RowBuffers.cpp - The memory that a team works in -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "RowBuffers.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Target.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// The most elements of one buffer that a thread keeps in registers.
static constexpr int64_t maxRegisters = 16;

//===----------------------------------------------------------------------===//
// Placement
//===----------------------------------------------------------------------===//

/// A scalar is replicated if all threads compute each value that it takes: in
/// the row's own code, or as the total of a reduction.
bool RowBuffers::replicate(AllocOp alloc, NestOp owner) {
  auto isUniform = [&](Operation *user) {
    auto store = dyn_cast<StoreOp>(user);
    if (!store)
      return isa<memref::LoadOp>(user);
    NestOp reducer = plans.lookup(store).reducer;
    Operation *writer = reducer ? reducer : user;
    return writer->getParentOfType<NestOp>() == owner &&
           (!reducer ||
            llvm::all_of(reducer.getInductionVars(), [&](BlockArgument loop) {
              return getRole(store, loop) == Role::Reduced;
            }));
  };
  if (getStaticVolume(alloc.getType().getShape()) != 1 ||
      !llvm::all_of(alloc->getUsers(), isUniform))
    return false;
  Value variable = kernel.allocatePrivate(alloc.getType().getElementType());
  replicated.insert(variable);
  for (Operation *user : llvm::to_vector(alloc->getUsers())) {
    ImplicitLocOpBuilder builder(user->getLoc(), user);
    Access::get(user)->redirect(variable, Index(builder, 0).getValue());
  }
  return true;
}

/// Nests of one loop with the same layout give each element to the same thread.
bool RowBuffers::keepInRegisters(AllocOp alloc, NestOp owner) {
  std::optional<int64_t> size = getStaticVolume(alloc.getType().getShape()),
                         team =
                             getConstantIntValue(teams.sizes.at(owner).actual);
  if (!size || !team || *size > *team * maxRegisters || alloc->use_empty())
    return false;
  SmallVector<int64_t> vectors;
  for (Operation *user : alloc->getUsers()) {
    auto leaf = user->getParentOfType<NestOp>();
    std::optional<Access> access = Access::get(user);
    if (!access || !isLeaf(leaf) || leaf->getParentOfType<NestOp>() != owner ||
        leaf.getStaticExtents() != ArrayRef(*size) ||
        !llvm::is_contained(access->getIndices(), leaf.getInductionVars()[0]) ||
        (access->getStore() && plans.lookup(access->getStore()).isExclusive))
      return false;
    vectors.push_back(layouts.at(leaf).vector);
  }
  if (!llvm::all_equal(vectors))
    return false;
  Value registers = kernel.allocatePrivate(
      alloc.getType().getElementType(),
      int64_t(llvm::alignTo(llvm::divideCeil(*size, *team), vectors.front())));
  for (Operation *user : llvm::to_vector(alloc->getUsers())) {
    auto leaf = user->getParentOfType<NestOp>();
    Value &slot = slots[leaf];
    if (!slot)
      slot = leaf.getBody()->addArgument(kernel.builder.getIndexType(),
                                         leaf.getLoc());
    Access::get(user)->redirect(registers, slot);
  }
  return true;
}

Value RowBuffers::placeInMemory(AllocOp alloc, TeamSize team, Index numBlocks) {
  ImplicitLocOpBuilder &host = kernel.host, &builder = kernel.builder;
  Type type = alloc.getType().getElementType();
  Extents shape = getExtents(host, alloc);
  Index size = product(host, shape);
  Index copy = kernel.getThread() / team.actual;
  Index numCopies = Index(host, kernel.numThreads) / team.actual;
  if (numCopies.is(1))
    copy = {builder, 0};

  // A size beyond the whole of shared memory need not be known exactly.
  int64_t count =
      std::min(size.getConstant().value_or(INT32_MAX), int64_t(INT32_MAX)) *
      (kernel.numThreads / team.least);
  auto bytes =
      int64_t(llvm::alignTo(count * getElementBytes(type), vectorBytes));
  Value memory;
  if (bytes <= freeSharedBytes) {
    freeSharedBytes -= bytes;
    memory = kernel.allocateShared(count, type);
  } else {
    memory = scratch.emplace_back(
        AllocOp::create(host, MemRefType::get(ShapedType::kDynamic, type),
                        (size * numCopies * numBlocks).getValue(),
                        /*fill=*/Value(), /*device=*/true));
    copy = kernel.getBlock() * numCopies + copy;
  }
  inMemory.insert(memory);
  Value offset = (copy * size).getValue();
  return ViewOp::create(builder, alloc.getType(), memory, offset,
                        alloc.getSizes());
}

void RowBuffers::place(NestOp root, Index numBlocks) {
  freeSharedBytes =
      Target::get(root).sharedMemoryBytes - kernel.numThreads * vectorBytes;
  root.walk([](ReleaseOp release) { release.erase(); });
  SmallVector<AllocOp> allocs;
  root.walk([&](AllocOp alloc) { allocs.push_back(alloc); });
  for (AllocOp alloc : allocs) {
    auto owner = alloc->getParentOfType<NestOp>();
    if (!replicate(alloc, owner) && !keepInRegisters(alloc, owner))
      alloc.replaceAllUsesWith(
          placeInMemory(alloc, teams.sizes.at(owner), numBlocks));
    alloc.erase();
  }
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

namespace {
/// The buffers that some code accesses.
struct Footprint {
  void add(const Footprint &other) {
    reads.insert_range(other.reads);
    writes.insert_range(other.writes);
  }
  bool conflictsWith(const Footprint &other) const {
    return llvm::set_intersects(writes, other.writes) ||
           llvm::set_intersects(writes, other.reads) ||
           llvm::set_intersects(reads, other.writes);
  }

  DenseSet<Value> reads, writes;
};

class Synchronizer {
public:
  Synchronizer(Kernel &kernel, const Team &team, Block &body)
      : kernel(kernel), team(team) {
    body.walk([&](Operation *op) {
      mayAlias |= !isa<ViewOp>(op) &&
                  llvm::any_of(op->getResultTypes(), llvm::IsaPred<MemRefType>);
    });
  }

  /// Inserts barriers in `block`, and returns what follows the last one.
  Footprint run(Block &block);
  Footprint getFootprint(Operation *root) const;
  void insertBarrier(Block &block, Block::iterator position);

  Kernel &kernel;
  const Team &team;
  /// Whether control flow passes buffers. They then all count as one.
  bool mayAlias = false;
};
} // namespace

Footprint Synchronizer::getFootprint(Operation *root) const {
  Footprint footprint;
  root->walk([&](Operation *op) {
    std::optional<Access> access = Access::get(op);
    if (!access && !isa<SparseRowOp>(op))
      return;
    Value buffer =
        getViewedBuffer(access ? access->getBase() : op->getOperand(0));
    if (!kernel.isPrivate(buffer))
      (isa<StoreOp>(op) ? footprint.writes : footprint.reads)
          .insert(mayAlias ? Value() : buffer);
  });
  return footprint;
}

void Synchronizer::insertBarrier(Block &block, Block::iterator position) {
  OpBuilder::InsertionGuard guard(kernel.builder);
  kernel.builder.setInsertionPoint(&block, position);
  team.synchronize();
}

Footprint Synchronizer::run(Block &block) {
  Footprint pending;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    Footprint own = getFootprint(op);
    if (pending.conflictsWith(own)) {
      insertBarrier(block, op->getIterator());
      pending = {};
    }
    if (isa<NestOp>(op) || !op->getNumRegions()) {
      pending.add(own);
      continue;
    }
    for (Region &region : op->getRegions()) {
      for (Block &inner : region) {
        Footprint last = run(inner);
        if (isa<LoopLikeOpInterface>(op) && last.conflictsWith(own))
          insertBarrier(inner, inner.getTerminator()->getIterator());
        else
          pending.add(last);
      }
    }
  }
  return pending;
}

void RowBuffers::synchronize(Block &block, const Team &team) const {
  if (team.size.is(1))
    return;
  Synchronizer synchronizer(kernel, team, block);
  Footprint last = synchronizer.run(block);
  // The next row reuses the team's buffers.
  if (llvm::any_of(
          llvm::concat<const Value>(last.reads, last.writes),
          [&](Value buffer) { return !buffer || inMemory.contains(buffer); }))
    synchronizer.insertBarrier(block, block.end());
}
