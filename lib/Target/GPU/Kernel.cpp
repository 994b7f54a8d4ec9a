//===- Kernel.cpp - Building one kernel and its launch --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Runtime/Device.h"
#include "autodiff/Target/Host/Entries.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// Only a buffer of static type can be passed as a bare pointer, so each is
/// viewed with this length, which no real buffer exceeds.
static constexpr int64_t anyLength = int64_t(1) << 48;

Kernel::Kernel(Operation *anchor, int64_t numThreads)
    : host(anchor->getLoc(), anchor), builder(host), numThreads(numThreads),
      holder(scf::ExecuteRegionOp::create(host, TypeRange())) {
  assert(numThreads % warpSize == 0 && numThreads <= blockSize &&
         "shuffles need whole warps, and shared memory is sized for blockSize");
  host.setInsertionPoint(holder);
  Type i64 = host.getI64Type();
  builder.createBlock(&holder.getRegion(), {},
                      {MemRefType::get(anyLength, i64), i64},
                      {host.getLoc(), host.getLoc()});
  pointVariable = allocatePrivate(host.getIndexType());
  setPoint({builder, 0});
}

Index Kernel::getThread() {
  return {builder,
          gpu::ThreadIdOp::create(builder, gpu::Dimension::x).getResult()};
}
Index Kernel::getBlock() {
  return {builder,
          gpu::BlockIdOp::create(builder, gpu::Dimension::x).getResult()};
}

Value Kernel::allocatePrivate(Type type) {
  auto entry = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(),
                                                  &holder.getRegion().front());
  return memref::AllocaOp::create(entry, MemRefType::get({}, type));
}

Value Kernel::allocateShared(int64_t count, Type elementType) {
  auto entry = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(),
                                                  &holder.getRegion().front());
  return shared
      .emplace_back(
          memref::AllocaOp::create(entry, MemRefType::get(count, elementType)))
      ->getResult(0);
}

Value Kernel::get(Value variable) {
  return memref::LoadOp::create(builder, variable, ValueRange());
}

void Kernel::set(Value variable, Value value) {
  memref::StoreOp::create(builder, value, variable, ValueRange());
}

void Kernel::when(Value condition, function_ref<void()> buildThen) {
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(scf::IfOp::create(builder, condition).thenYield());
  buildThen();
}

void Kernel::loop(Index begin, Index end, Index::Operand step,
                  function_ref<void(Index)> buildBody) {
  OpBuilder::InsertionGuard guard(builder);
  auto own = [&](Index::Operand index) {
    return (Index(builder, 0) + index).getValue();
  };
  auto op = scf::ForOp::create(builder, own(begin), own(end), own(step));
  builder.setInsertionPoint(op.getBody()->getTerminator());
  buildBody({builder, op.getInductionVar()});
}

/// A thread that fails a check leaves its results unwritten, and uninitialized
/// integers must not be used as addresses. A kernel that loads integers
/// therefore exits at once if an earlier launch has failed, and at the next
/// barrier if its own block has.
void Kernel::stopAfterFailures() {
  auto loadsInteger = [](memref::LoadOp load) {
    Type type = load.getType();
    return type.isIntOrIndex() && !load.getIndices().empty()
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (!holder.walk(loadsInteger).wasInterrupted())
    return;
  SmallVector<CheckOp> checks;
  SmallVector<gpu::BarrierOp> barriers;
  holder.walk([&](CheckOp op) { checks.push_back(op); });
  holder.walk([&](gpu::BarrierOp op) { barriers.push_back(op); });
  auto exitIf = [&](arith::CmpIPredicate predicate, Value a, Value b) {
    when(arith::CmpIOp::create(builder, predicate, a, b),
         [&] { NVVM::Exit::create(builder); });
  };

  Block &body = holder.getRegion().front();
  Type i64 = builder.getI64Type(), i32 = builder.getI32Type();
  Value flag =
      checks.empty() || barriers.empty() ? Value() : allocateShared(1, i32);
  builder.setInsertionPointAfterValue(pointVariable);
  Index record(builder, memref::ExtractAlignedPointerAsIndexOp::create(
                            builder, body.getArgument(0))
                            .getResult());
  Value field = arith::IndexCastOp::create(
      builder, i64,
      (record + int64_t(offsetof(AutodiffDeviceFailure, launch))).getValue());
  field = LLVM::IntToPtrOp::create(
      builder, builder.getType<LLVM::LLVMPointerType>(), field);
  exitIf(arith::CmpIPredicate::ult,
         LLVM::LoadOp::create(builder, i64, field, /*alignment=*/8,
                              /*isVolatile=*/true),
         body.getArgument(1));
  if (!flag)
    return;

  Value first = Index(builder, 0).getValue(),
        zero = arith::ConstantIntOp::create(builder, i32, 0);
  auto update = [&](AtomicRMWKind kind, Value value) -> Value {
    return memref::AtomicRMWOp::create(builder, kind, value, flag, first);
  };
  when(getThread().eq(0), [&] { update(AtomicRMWKind::assign, zero); });
  gpu::BarrierOp::create(builder);
  for (CheckOp check : checks) {
    builder.setInsertionPoint(check);
    when(arith::XOrIOp::create(builder, check.getCondition(),
                               arith::ConstantIntOp::create(builder, 1, 1)),
         [&] {
           update(AtomicRMWKind::assign,
                  arith::ConstantIntOp::create(builder, i32, 1));
         });
  }
  for (gpu::BarrierOp barrier : barriers) {
    builder.setInsertionPointAfter(barrier);
    exitIf(arith::CmpIPredicate::ne, update(AtomicRMWKind::ori, zero), zero);
  }
}

/// Lowers each check: a failing thread locks the failure record, fills it in if
/// its failure is the earliest so far, and exits. Barriers and shuffles do not
/// wait for a thread that has exited. Returns the text for `checksAttrName`.
std::string Kernel::lowerChecks() {
  Value record = holder.getRegion().getArgument(0),
        number = holder.getRegion().getArgument(1);
  Type i64 = builder.getI64Type();
  auto integer = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, i64, value);
  };
  auto update = [&](AtomicRMWKind kind, size_t offset, Value value) -> Value {
    value = value.getType().isIndex()
                ? arith::IndexCastOp::create(builder, i64, value)
                : value;
    return memref::AtomicRMWOp::create(
        builder, kind, value, record,
        Index(builder, offset / sizeof(int64_t)).getValue());
  };
  auto compare = [&](arith::CmpIPredicate predicate, Value a,
                     Value b) -> Value {
    return arith::CmpIOp::create(builder, predicate, a, b);
  };

  std::string table;
  int64_t count = 0;
  holder.walk([&](CheckOp op) {
    builder.setInsertionPoint(op);
    when(arith::XOrIOp::create(builder, op.getCondition(),
                               arith::ConstantIntOp::create(builder, 1, 1)),
         [&] {
           Value point =
               arith::IndexCastOp::create(builder, i64, get(pointVariable));
           auto isFirst = [&] {
             Value launch =
                 update(AtomicRMWKind::minu,
                        offsetof(AutodiffDeviceFailure, launch), number);
             Value least = arith::SelectOp::create(
                 builder, compare(arith::CmpIPredicate::ult, launch, number),
                 integer(-1), point);
             Value result =
                 compare(arith::CmpIPredicate::uge,
                         update(AtomicRMWKind::minu,
                                offsetof(AutodiffDeviceFailure, point), least),
                         least);
             return arith::AndIOp::create(
                 builder, result,
                 compare(arith::CmpIPredicate::uge, launch, number));
           };
           when(isFirst(), [&] {
             auto tryLock = [&](OpBuilder &, Location, ValueRange) {
               Value held =
                   update(AtomicRMWKind::assign,
                          offsetof(AutodiffDeviceFailure, lock), integer(0));
               scf::ConditionOp::create(
                   builder, compare(arith::CmpIPredicate::eq, held, integer(0)),
                   ValueRange());
             };
             scf::WhileOp::create(builder, TypeRange(), ValueRange(), tryLock,
                                  [&](OpBuilder &, Location, ValueRange) {
                                    scf::YieldOp::create(builder);
                                  });
             when(isFirst(), [&] {
               update(AtomicRMWKind::assign,
                      offsetof(AutodiffDeviceFailure, check), integer(count));
               for (auto [position, value] : llvm::enumerate(
                        op.getValues().take_front(AUTODIFF_DEVICE_VALUES)))
                 update(AtomicRMWKind::assign,
                        offsetof(AutodiffDeviceFailure, values) +
                            position * sizeof(int64_t),
                        value);
             });
             NVVM::MembarOp::create(builder, NVVM::MemScopeKind::GPU);
             update(AtomicRMWKind::assign,
                    offsetof(AutodiffDeviceFailure, lock), integer(-1));
           });
           NVVM::Exit::create(builder);
         });
    if (auto place = op.getLoc()->findInstanceOf<FileLineColLoc>())
      table += (place.getFilename().getValue() + ":" + Twine(place.getLine()) +
                ":" + Twine(place.getColumn()))
                   .str();
    table += '\0' + op.getMessage().str() + '\0';
    ++count;
    op.erase();
  });
  return table;
}

LogicalResult Kernel::launch(Index numBlocks, SymbolTable &module) {
  Region &region = holder.getRegion();
  stopAfterFailures();
  std::string checks = lowerChecks();
  builder.setInsertionPointToEnd(&region.front());
  gpu::ReturnOp::create(builder);

  // Buffers are passed as bare pointers, so their extents are computed on the
  // host.
  holder.walk([&](memref::DimOp op) {
    if (std::optional<int64_t> axis = op.getConstantIndex();
        axis && op.getSource().getParentRegion()->isProperAncestor(&region)) {
      op.replaceAllUsesWith(
          Index(host, getExtent(host, op.getSource(), *axis)).getValue());
      op.erase();
    }
  });
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region, used);
  for (Value value : used)
    if (isa<MemRefType>(value.getType()))
      replaceAllUsesInRegionWith(
          value,
          buildView(host, host.getLoc(), value, {host.getIndexAttr(anyLength)}),
          region);
  SmallVector<Value> operands = isolate(region);
  // A kernel's parameters may take 4096 bytes in all, and each takes at most
  // 16.
  if (region.getNumArguments() > 256)
    return emitError(host.getLoc(), "this needs a kernel with over 256 "
                                    "arguments; compile it without fusion");

  ImplicitLocOpBuilder detached(host.getLoc(), host.getContext());
  auto function = gpu::GPUFuncOp::create(
      detached,
      ("kernel_" +
       Twine(module.getOp()->getRegion(0).front().getOperations().size()))
          .str(),
      detached.getFunctionType(region.getArgumentTypes(), {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                    detached.getUnitAttr());
  function.setKnownBlockSizeAttr(
      detached.getDenseI32ArrayAttr({int32_t(numThreads), 1, 1}));
  function.getBody().takeBody(region);
  module.insert(function);
  for (Operation *op : shared) {
    auto type = cast<MemRefType>(op->getResult(0).getType());
    Attribute space = gpu::AddressSpaceAttr::get(op->getContext(),
                                                 gpu::AddressSpace::Workgroup);
    Value memory = function.addWorkgroupAttribution(
        MemRefType::Builder(type).setMemorySpace(space), op->getLoc());
    builder.setInsertionPoint(op);
    op->replaceAllUsesWith(
        memref::MemorySpaceCastOp::create(builder, type, memory));
    op->erase();
  }

  Value one = Index(host, 1).getValue();
  operands.insert(operands.begin(),
                  {ub::PoisonOp::create(host, function.getArgumentTypes()[0]),
                   ub::PoisonOp::create(host, function.getArgumentTypes()[1])});
  gpu::LaunchFuncOp::create(
      host, function,
      {Index(host, numBlocks.getFoldResult()).getValue(), one, one},
      {Index(host, numThreads).getValue(), one, one},
      /*dynamicSharedMemorySize=*/nullptr, operands)
      ->setAttr(checksAttrName, host.getStringAttr(checks));
  holder.erase();
  return success();
}
