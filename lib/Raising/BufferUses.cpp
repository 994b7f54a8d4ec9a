//===- BufferUses.cpp - Which buffers can be raised -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Affine/IR/AffineMemoryOpInterfaces.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

static bool isBuffer(Value value) {
  return isa<BaseMemRefType>(value.getType());
}

static bool isView(Operation *op) {
  return isa_and_present<
      memref::AssumeAlignmentOp, memref::CastOp, memref::CollapseShapeOp,
      memref::ExpandShapeOp, memref::ExtractStridedMetadataOp,
      memref::MemorySpaceCastOp, memref::ReinterpretCastOp, memref::ReshapeOp,
      memref::SubViewOp, memref::TransposeOp, memref::ViewOp>(op);
}

Value raising::getViewed(Value value) {
  return isView(value.getDefiningOp()) ? value.getDefiningOp()->getOperand(0)
                                       : nullptr;
}

Value raising::getBase(Value value) {
  while (Value viewed = getViewed(value))
    value = viewed;
  return value;
}

Type raising::getPooledType(Value bytes) {
  if (!isa_and_present<memref::AllocOp, memref::AllocaOp>(
          bytes.getDefiningOp()))
    return nullptr;
  Type pooled;
  for (Operation *user : bytes.getUsers()) {
    if (isa<memref::DeallocOp>(user))
      continue;
    auto view = dyn_cast<memref::ViewOp>(user);
    if (!view || (pooled && pooled != view.getType().getElementType()))
      return nullptr;
    pooled = view.getType().getElementType();
  }
  return pooled && pooled.isIntOrFloat() &&
                 llvm::is_contained({8u, 16u, 32u, 64u},
                                    pooled.getIntOrFloatBitWidth())
             ? pooled
             : nullptr;
}

std::optional<Channel> raising::findChannel(Value value) {
  Operation *op = isa<OpResult>(value) ? value.getDefiningOp()
                                       : value.getParentBlock()->getParentOp();
  if (hasChannels(op))
    for (const Channel &channel : getChannels(op))
      if (llvm::is_contained(channel.values, value))
        return channel;
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Single uses
//===----------------------------------------------------------------------===//

static Obstacle blame(Operation *op, const Twine &what) {
  return {op->getLoc(),
          ("'" + op->getName().getStringRef() + "' " + what).str()};
}

/// The function that the call or the request `op` runs, if its body counts.
static FunctionOpInterface getKnownCallee(Operation *op) {
  SymbolRefAttr name;
  if (auto call = dyn_cast<CallOpInterface>(op))
    name = dyn_cast<SymbolRefAttr>(call.getCallableForCallee());
  else if (auto request = dyn_cast<RequestOpInterface>(op))
    name = request.getCalleeAttr();
  auto callee =
      name ? SymbolTable::lookupNearestSymbolFrom<FunctionOpInterface>(op, name)
           : nullptr;
  return callee && !callee.isExternal() && !hasCustomRule(callee) ? callee
                                                                  : nullptr;
}

/// Whether the address that `op` takes can only be compared with others, as it
/// is by deallocation and by the checks for overlap.
static bool isOnlyCompared(memref::ExtractAlignedPointerAsIndexOp op) {
  auto mayUseAddress = [](Operation *other) {
    return (isa<CallOpInterface>(other) && !getKnownCallee(other)) ||
                   other->getName().getDialectNamespace() == "llvm"
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  SetVector<Operation *> users(llvm::from_range, op->getUsers());
  for (size_t i = 0; i < users.size(); ++i) {
    Operation *user = users[i];
    if (isa<memref::StoreOp>(user)) {
      if (op->getParentOfType<FunctionOpInterface>()
              ->walk(mayUseAddress)
              .wasInterrupted())
        return false;
    } else if (!isa_and_present<arith::ArithDialect>(user->getDialect())) {
      return false;
    } else if (!isa<arith::CmpIOp>(user)) {
      users.insert_range(user->getUsers());
    }
  }
  return true;
}

/// Whether the program can rely on no other strides than those of a new buffer.
static bool hasPlainLayout(Value base) {
  auto type = dyn_cast<MemRefType>(base.getType());
  auto layout = type ? dyn_cast<StridedLayoutAttr>(type.getLayout()) : nullptr;
  return type && (type.getLayout().isIdentity() || findChannel(base) ||
                  (layout && ShapedType::isDynamic(layout.getOffset()) &&
                   llvm::all_of(layout.getStrides(), ShapedType::isDynamic)));
}

/// Why `use`, which does not pass the buffer on, cannot become a use of
/// tensors.
static std::optional<Obstacle> findObstacle(OpOperand &use) {
  Operation *op = use.getOwner();
  auto type = dyn_cast<MemRefType>(use.get().getType());
  if (!type)
    return blame(op, "takes a buffer of unknown rank");
  if (getRaisedType(type) == type)
    return blame(op, "takes a buffer whose elements are not numbers");
  if (auto address = dyn_cast<memref::ExtractAlignedPointerAsIndexOp>(op))
    return isOnlyCompared(address)
               ? std::nullopt
               : std::optional(
                     blame(op, "lets the address of a buffer escape"));
  if (isa<memref::ExtractStridedMetadataOp, memref::ReinterpretCastOp>(op) &&
      !hasPlainLayout(getBase(use.get())))
    return blame(op, "depends on the layout of a buffer that is not row-major");
  if (isa<memref::ViewOp>(op) && !getPooledType(use.get()))
    return blame(op, "takes bytes that may also be used as another type");
  if (isa<memref::StoreOp>(op) && use.getOperandNumber() == 0)
    return blame(op, "lets a buffer escape into another");
  if (isa<CallOpInterface>(op))
    return blame(op, "passes a buffer to a function that has no body, has a "
                     "custom rule, or lets it escape");
  if (isView(op) ||
      isa<affine::AffineReadOpInterface, affine::AffineWriteOpInterface,
          bufferization::CloneOp, bufferization::DeallocOp,
          bufferization::MaterializeInDestinationOp, bufferization::ToTensorOp,
          linalg::LinalgOp, linalg::SoftmaxOp, memref::AtomicRMWOp,
          memref::CopyOp, memref::DeallocOp, memref::DimOp,
          memref::GenericAtomicRMWOp, memref::LoadOp, memref::PrefetchOp,
          memref::RankOp, memref::ReallocOp, memref::StoreOp>(op))
    return std::nullopt;
  return blame(op, "uses a buffer in a way that tensors cannot express");
}

static bool writes(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isView(op))
    return false;
  if (auto structured = dyn_cast<DestinationStyleOpInterface>(op))
    return structured.isDpsInit(&use);
  return !isa<bufferization::DeallocOp, bufferization::ToTensorOp>(op) &&
         (!isa<MemoryEffectOpInterface>(op) ||
          hasEffect<MemoryEffects::Write>(op, use.get()));
}

/// The values that stand for the buffer of `use` after its owner, which is a
/// view, a choice, a branch or a loop. Nothing for any other owner.
static SmallVector<Value> getSuccessors(OpOperand &use) {
  Operation *op = use.getOwner();
  if (isa<arith::SelectOp>(op) || (isView(op) && use.getOperandNumber() == 0))
    return {op->getResult(0)};
  if (auto branch = dyn_cast<BranchOpInterface>(op))
    if (auto argument =
            branch.getSuccessorBlockArgument(use.getOperandNumber()))
      return {*argument};
  Operation *holder =
      op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op;
  if (hasChannels(holder))
    for (const Channel &channel : getChannels(holder))
      if (llvm::is_contained(channel.inputs, &use))
        return SmallVector<Value>(ArrayRef(channel.values));
  return {};
}

//===----------------------------------------------------------------------===//
// All uses
//===----------------------------------------------------------------------===//

/// Whether `op` may pass a buffer on as a result or a block argument.
static bool mayForward(Operation *op) {
  if (op->hasTrait<OpTrait::IsTerminator>())
    return !isa<FunctionOpInterface>(op->getParentOp());
  return isa<RegionBranchOpInterface>(op);
}

BufferUses::BufferUses(Value buffer) {
  SetVector<Value> reached;
  reached.insert(buffer);
  for (size_t i = 0; i < reached.size(); ++i) {
    for (OpOperand &use : reached[i].getUses()) {
      Operation *op = use.getOwner();
      SmallVector<Value> next = getSuccessors(use);
      if (FunctionOpInterface callee = getKnownCallee(op)) {
        // What follows the callee's arguments in a request is a shadow.
        unsigned position = use.getOperandNumber();
        if (position >= callee.getNumArguments()) {
          isWritten = true;
          continue;
        }
        next.push_back(callee.getArgument(position));
        llvm::copy_if(op->getResults(), std::back_inserter(next), isBuffer);
      } else if (next.empty() && mayForward(op)) {
        // This is a loop or a branch that has yet to become `scf`.
        Operation *holder =
            isa<RegionBranchOpInterface>(op) ? op : op->getParentOp();
        llvm::copy_if(holder->getResults(), std::back_inserter(next), isBuffer);
        for (Region &region : holder->getRegions())
          llvm::copy_if(region.getArguments(), std::back_inserter(next),
                        isBuffer);
      } else if (next.empty() && op->hasTrait<OpTrait::ReturnLike>() &&
                 op->getParentOp() != buffer.getParentRegion()->getParentOp()) {
        continue;
      } else if (next.empty() || isView(op)) {
        bool isVectorAccess =
            isa_and_present<vector::VectorDialect>(op->getDialect()) &&
            !isa<vector::TypeCastOp>(op);
        std::optional<Obstacle> obstacle =
            isVectorAccess ? std::nullopt : findObstacle(use);
        isWritten |=
            writes(use) ||
            (obstacle && llvm::any_of(op->getResults(), isBuffer) &&
             !isView(op)) ||
            (obstacle && isa<memref::ExtractAlignedPointerAsIndexOp>(op));
        if (obstacle)
          escape = obstacle;
      }
      reached.insert_range(next);
    }
  }
}

SmallVector<unsigned>
autodiff::findWrittenArguments(FunctionOpInterface function) {
  SmallVector<unsigned> written;
  for (BlockArgument argument : function.getArguments())
    if (isBuffer(argument) && BufferUses(argument).isWritten)
      written.push_back(argument.getArgNumber());
  return written;
}

/// Whether only `scf` loops and branches, which can carry a tensor, stand
/// between `op` and the definition of `base`.
static bool canCarry(Value base, Operation *op) {
  for (; op->getBlock() != base.getParentBlock(); op = op->getParentOp())
    if (!op->getParentRegion()->hasOneBlock() ||
        !hasChannels(op->getParentOp()))
      return false;
  return true;
}

static bool hasKnownContents(Value base) {
  Operation *op = base.getDefiningOp();
  return findChannel(base) ||
         isa_and_present<arith::SelectOp, bufferization::CloneOp,
                         bufferization::ToBufferOp, memref::AllocOp,
                         memref::AllocaOp, memref::ReallocOp, ub::PoisonOp>(op);
}

DenseSet<Value> raising::findRaisableBuffers(func::FuncOp function,
                                             Obstacles &obstacles) {
  llvm::EquivalenceClasses<Value> classes;
  SmallVector<Value> buffers, blocked;
  function.walk([&](Block *block) {
    llvm::copy_if(block->getArguments(), std::back_inserter(buffers), isBuffer);
    for (Operation &op : *block)
      llvm::copy_if(op.getResults(), std::back_inserter(buffers), isBuffer);
  });
  for (Value buffer : buffers) {
    classes.insert(buffer);
    if (!getViewed(buffer) && !hasKnownContents(buffer))
      blocked.push_back(buffer);
    for (OpOperand &use : buffer.getUses()) {
      Operation *op = use.getOwner();
      SmallVector<Value> next = getSuccessors(use);
      for (Value successor : next)
        classes.unionSets(buffer, successor);
      std::optional<Obstacle> obstacle;
      if (next.empty() || isView(op))
        obstacle = findObstacle(use);
      if (!obstacle && next.empty() && writes(use) &&
          !canCarry(getBase(buffer), op))
        obstacle = blame(
            op, "writes a buffer from a region that cannot carry a tensor");
      if (obstacle) {
        obstacles.push_back(*obstacle);
        blocked.push_back(buffer);
      }
    }
    if (getRaisedType(buffer.getType()) == buffer.getType())
      blocked.push_back(buffer);
  }
  DenseSet<Value> leaders, raisable;
  for (Value buffer : blocked)
    leaders.insert(classes.getLeaderValue(buffer));
  for (Value buffer : buffers)
    if (!leaders.contains(classes.getLeaderValue(buffer)))
      raisable.insert(buffer);
  return raisable;
}
