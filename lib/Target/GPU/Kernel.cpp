//===- Kernel.cpp - Building one kernel and its launch --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "Atomics.h"
#include "autodiff/Kernel/Analysis/Nests.h"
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

Value kernel::buildAnd(ImplicitLocOpBuilder &builder, Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  if (matchPattern(a, m_Constant()))
    std::swap(a, b);
  return builder.createOrFold<arith::AndIOp>(a, b);
}

Value kernel::buildNot(ImplicitLocOpBuilder &builder, Value condition) {
  Value truth = arith::ConstantIntOp::create(builder, 1, 1);
  return builder.createOrFold<arith::XOrIOp>(condition ? condition : truth,
                                             truth);
}

Value kernel::getViewedBuffer(Value buffer) {
  while (auto view = buffer.getDefiningOp<ViewOp>())
    buffer = view.getSource();
  return buffer;
}

Kernel::Kernel(Operation *anchor, Location loc, int64_t numThreads)
    : host(loc, anchor), builder(host), numThreads(numThreads),
      holder(scf::ExecuteRegionOp::create(host, TypeRange())) {
  assert(llvm::isPowerOf2_64(numThreads) && numThreads >= warpSize &&
         numThreads <= maxBlockSize &&
         "teams need whole warps, and divide a thread's number into bits");
  host.setInsertionPoint(holder);
  Type i64 = host.getI64Type();
  builder.createBlock(&holder.getRegion(), {},
                      {MemRefType::get(anyLength, i64), i64},
                      {host.getLoc(), host.getLoc()});
  thread = gpu::ThreadIdOp::create(builder, gpu::Dimension::x);
  block = gpu::BlockIdOp::create(builder, gpu::Dimension::x);
}

Value Kernel::allocate(int64_t count, Type elementType) {
  auto entry = ImplicitLocOpBuilder::atBlockBegin(builder.getLoc(),
                                                  &holder.getRegion().front());
  return memref::AllocaOp::create(
      entry, MemRefType::get(std::max<int64_t>(count, 1), elementType));
}

Value Kernel::allocatePrivate(Type elementType, int64_t count) {
  return *privates.insert(allocate(count, elementType)).first;
}

Value Kernel::allocateShared(int64_t count, Type elementType) {
  return shared.emplace_back(allocate(count, elementType));
}

Value Kernel::getExchangeBuffer(Type elementType) {
  int64_t bytes = numThreads * vectorBytes;
  if (!exchange)
    exchange = allocateShared(bytes, builder.getI8Type());
  return buildView(builder, builder.getLoc(), exchange,
                   {builder.getIndexAttr(bytes / getElementBytes(elementType))},
                   elementType);
}

Value Kernel::get(Value array, Index::Operand index) {
  return memref::LoadOp::create(builder, array,
                                (Index(builder, 0) + index).getValue());
}

void Kernel::set(Value array, Value value, Index::Operand index) {
  StoreOp::create(builder, AtomicRMWKind::assign, value, array,
                  (Index(builder, 0) + index).getValue());
}

void Kernel::loop(Index::Operand begin, Index::Operand end, Index::Operand step,
                  function_ref<void(Index)> buildBody) {
  OpBuilder::InsertionGuard guard(builder);
  auto own = [&](Index::Operand index) {
    return (Index(builder, 0) + index).getValue();
  };
  Value first = own(begin), last = own(end);
  auto op = scf::ForOp::create(builder, first, last, own(step));
  builder.setInsertionPoint(op.getBody()->getTerminator());
  buildBody({builder, op.getInductionVar()});
}

/// After a failed check, buffers may be unwritten or hold what the check has
/// refused, and must not give addresses. A kernel that gets integers from them
/// therefore exits at once if an earlier launch has failed.
void Kernel::stopAfterEarlierFailure() {
  auto loadsInteger = [&](Operation *op) {
    return WalkResult(failure(
        isa<arith::FPToSIOp, arith::FPToUIOp>(op) ||
        (isa<memref::LoadOp, SparseRowOp>(op) &&
         op->getResult(0).getType().isIntOrIndex() &&
         isDefinedOutside(holder, getViewedBuffer(op->getOperand(0))))));
  };
  if (!holder.walk(loadsInteger).wasInterrupted())
    return;
  builder.setInsertionPointAfterValue(block);
  Type i64 = builder.getI64Type();
  Value record = holder.getRegion().getArgument(0),
        number = holder.getRegion().getArgument(1);
  auto isBelowNumber = [&](Value value) -> Value {
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, value,
                                 number);
  };
  // Only launches with checks are counted, so number 0 has nothing to fear.
  when(builder, isBelowNumber(arith::ConstantIntOp::create(builder, i64, 0)),
       [&] {
         Index address(builder, memref::ExtractAlignedPointerAsIndexOp::create(
                                    builder, record)
                                    .getResult());
         Value field = arith::IndexCastOp::create(
             builder, i64,
             (address + offsetof(AutodiffDeviceFailure, launch)).getValue());
         field = LLVM::IntToPtrOp::create(
             builder, builder.getType<LLVM::LLVMPointerType>(), field);
         Value first =
             LLVM::LoadOp::create(builder, i64, field, /*alignment=*/8,
                                  /*isVolatile=*/true);
         when(builder, isBelowNumber(first),
              [&] { NVVM::Exit::create(builder); });
       });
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
    when(builder, buildNot(builder, op.getCondition()), [&] {
      Value point =
          arith::IndexCastOp::create(builder, i64, op.getValues().back());
      auto isFirst = [&] {
        Value launch = update(AtomicRMWKind::minu,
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
      when(builder, isFirst(), [&] {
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
        when(builder, isFirst(), [&] {
          update(AtomicRMWKind::assign, offsetof(AutodiffDeviceFailure, check),
                 integer(count));
          for (auto [position, value] :
               llvm::enumerate(op.getValues().drop_back().take_front(
                   AUTODIFF_DEVICE_VALUES)))
            update(AtomicRMWKind::assign,
                   offsetof(AutodiffDeviceFailure, values) +
                       position * sizeof(int64_t),
                   value);
        });
        NVVM::MembarOp::create(builder, NVVM::MemScopeKind::GPU);
        update(AtomicRMWKind::assign, offsetof(AutodiffDeviceFailure, lock),
               integer(-1));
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

/// Replaces each host buffer in the body by a view of static type. The views of
/// one buffer become one argument where they can.
void Kernel::passBuffersAsPointers() {
  Region &region = holder.getRegion();
  holder.walk([&](memref::DimOp op) {
    if (std::optional<int64_t> axis = op.getConstantIndex();
        axis && isDefinedOutside(holder, op.getSource())) {
      op.replaceAllUsesWith(
          Index(host, getExtent(host, op.getSource(), *axis)).getValue());
      op.erase();
    }
  });
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region, used);
  DenseMap<Value, Value> pointers;
  for (Value value : used) {
    if (!isa<MemRefType>(value.getType()))
      continue;
    Value source = value;
    for (ViewOp view;
         (view = source.getDefiningOp<ViewOp>()) && !view.getOffset() &&
         getElementTypeOrSelf(view.getSource()) == getElementTypeOrSelf(value);)
      source = view.getSource();
    Value &pointer = pointers[source];
    if (!pointer)
      pointer = buildView(host, host.getLoc(), source,
                          {host.getIndexAttr(anyLength)});
    replaceAllUsesInRegionWith(value, pointer, region);
  }
}

static bool mayBeWritten(Value buffer) {
  return llvm::any_of(buffer.getUsers(), [](Operation *user) {
    return isa<ViewOp>(user) ? mayBeWritten(user->getResult(0))
                             : !isa<memref::LoadOp, SparseRowOp>(user);
  });
}

/// Tells LLVM what it needs for wide and read-only loads. Reference counting
/// gives a buffer that is written no alias but its views. LLVM moves accesses
/// through a `noalias` pointer across barriers, though, so a buffer by which
/// threads may communicate must not have one.
static void describePointers(gpu::GPUFuncOp function, ValueRange operands) {
  Builder builder(function);
  bool hasBarriers = function
                         .walk([](Operation *op) {
                           return WalkResult(failure(
                               isa<gpu::BarrierOp, NVVM::SyncWarpOp>(op)));
                         })
                         .wasInterrupted();
  for (auto [position, operand] : llvm::enumerate(operands)) {
    auto view = operand.getDefiningOp<ViewOp>();
    if (!view)
      continue;
    Value buffer = getViewedBuffer(operand);
    if (llvm::count(llvm::map_range(operands, getViewedBuffer), buffer) == 1 &&
        !(hasBarriers && mayBeWritten(function.getArgument(position))))
      function.setArgAttr(position, LLVM::LLVMDialect::getNoAliasAttrName(),
                          builder.getUnitAttr());
    if (view.getSource() == buffer)
      function.setArgAttr(position, LLVM::LLVMDialect::getAlignAttrName(),
                          builder.getI64IntegerAttr(vectorBytes));
  }
}

LogicalResult Kernel::launch(Index numBlocks, SymbolTable &module) {
  Region &region = holder.getRegion();
  flattenAccesses(holder);
  lowerAtomicStores(holder);
  stopAfterEarlierFailure();
  std::string checks = lowerChecks();
  builder.setInsertionPointToEnd(&region.front());
  gpu::ReturnOp::create(builder);
  passBuffersAsPointers();
  SmallVector<Value> operands = isolate(region);
  // Aligning a parameter of 16 bytes may waste 8.
  size_t parameterBytes = 0;
  for (Type type : region.getArgumentTypes())
    parameterBytes +=
        isa<ComplexType, VectorType>(type) ||
                (type.isIntOrFloat() && type.getIntOrFloatBitWidth() > 64)
            ? 24
            : 8;
  if (parameterBytes > AUTODIFF_MAX_PARAMETER_BYTES)
    return emitError(host.getLoc(), "this needs a kernel with too many "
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
  // Without a bound, ptxas spills registers to fit more blocks.
  function->setAttr(
      NVVM::NVVMDialect::getMinctasmAttrName(),
      detached.getI32IntegerAttr(int32_t(maxBlockSize / numThreads)));
  if (int64_t count = numBlocks.getConstant().value_or(0);
      count > 0 && count <= INT32_MAX)
    function.setKnownGridSizeAttr(
        detached.getDenseI32ArrayAttr({int32_t(count), 1, 1}));
  function.getBody().takeBody(region);
  module.insert(function);
  for (auto [position, buffer] : llvm::enumerate(shared)) {
    auto type = cast<MemRefType>(buffer.getType());
    Attribute space = gpu::AddressSpaceAttr::get(host.getContext(),
                                                 gpu::AddressSpace::Workgroup);
    Value memory = function.addWorkgroupAttribution(
        MemRefType::Builder(type).setMemorySpace(space), buffer.getLoc());
    function.setWorkgroupAttributionAttr(position,
                                         LLVM::LLVMDialect::getAlignAttrName(),
                                         host.getI64IntegerAttr(vectorBytes));
    builder.setInsertionPoint(buffer.getDefiningOp());
    buffer.replaceAllUsesWith(
        memref::MemorySpaceCastOp::create(builder, type, memory));
    buffer.getDefiningOp()->erase();
  }

  Value one = Index(host, 1).getValue();
  operands.insert(operands.begin(),
                  {ub::PoisonOp::create(host, function.getArgumentTypes()[0]),
                   ub::PoisonOp::create(host, function.getArgumentTypes()[1])});
  describePointers(function, operands);
  gpu::LaunchFuncOp::create(
      host, function,
      {Index(host, numBlocks.getFoldResult()).getValue(), one, one},
      {Index(host, numThreads).getValue(), one, one},
      /*dynamicSharedMemorySize=*/nullptr, operands)
      ->setAttr(checksAttrName, host.getStringAttr(checks));
  holder.erase();
  return success();
}
