//===- RuntimeCalls.cpp - Calls to the runtime, in LLVM -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/RuntimeCalls.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Runtime/Support.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Host/Routines.h"
#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static Type getPointerType(Builder &builder) {
  return LLVM::LLVMPointerType::get(builder.getContext());
}

static Value buildNull(ImplicitLocOpBuilder &builder) {
  return LLVM::ZeroOp::create(builder, getPointerType(builder));
}

Value kernel::buildInteger(ImplicitLocOpBuilder &builder, int64_t value,
                           unsigned bits) {
  return LLVM::ConstantOp::create(builder, builder.getIntegerType(bits), value);
}

LLVM::CallOp RuntimeCalls::call(ImplicitLocOpBuilder &builder, StringRef name,
                                ValueRange arguments) {
  LLVM::LLVMFuncOp &function = functions[name];
  if (!function) {
    const Routine *routine = findRoutine(name);
    assert(routine && "the routine is missing from the table");
    ImplicitLocOpBuilder top = atModuleStart(module.getLoc());
    function =
        LLVM::LLVMFuncOp::create(top, name, routine->getType(top.getContext()));
  }
  return LLVM::CallOp::create(builder, function, arguments);
}

Value RuntimeCalls::getGlobal(ImplicitLocOpBuilder &builder, Type type,
                              Attribute value) {
  LLVM::GlobalOp &global = globals[value];
  if (!global) {
    ImplicitLocOpBuilder top = atModuleStart(builder.getLoc());
    global = LLVM::GlobalOp::create(
        top, type, /*isConstant=*/true, LLVM::Linkage::Private,
        ("runtime.data." + Twine(globals.size())).str(), value);
  }
  return LLVM::AddressOfOp::create(builder, global);
}

Value RuntimeCalls::getString(ImplicitLocOpBuilder &builder,
                              const Twine &text) {
  std::string bytes = text.str() + '\0';
  return getGlobal(builder,
                   LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
                   builder.getStringAttr(bytes));
}

Value RuntimeCalls::getLocation(ImplicitLocOpBuilder &builder) {
  auto place = builder.getLoc()->findInstanceOf<FileLineColLoc>();
  if (!place)
    return buildNull(builder);
  return getString(builder, place.getFilename().getValue() + ":" +
                                Twine(place.getLine()) + ":" +
                                Twine(place.getColumn()));
}

Value RuntimeCalls::getArray(ImplicitLocOpBuilder &builder,
                             ArrayRef<int64_t> numbers) {
  return getGlobal(
      builder, LLVM::LLVMArrayType::get(builder.getI64Type(), numbers.size()),
      builder.getI64TensorAttr(numbers));
}

Value kernel::buildDescriptor(ImplicitLocOpBuilder &builder,
                              const LLVMTypeConverter &converter,
                              MemRefType type, Value owner, Value data,
                              ValueRange sizes) {
  Location loc = builder.getLoc();
  auto descriptor =
      MemRefDescriptor::poison(builder, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(builder, loc, owner);
  descriptor.setAlignedPtr(builder, loc, data);
  descriptor.setConstantOffset(builder, loc, 0);
  Value stride = buildInteger(builder, 1);
  for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
    Value size = type.isDynamicDim(axis)
                     ? sizes[type.getDynamicDimIndex(axis)]
                     : buildInteger(builder, type.getDimSize(axis));
    descriptor.setSize(builder, loc, axis, size);
    descriptor.setStride(builder, loc, axis, stride);
    if (axis)
      stride = LLVM::MulOp::create(builder, stride, size);
  }
  return descriptor;
}

static LLVM::LLVMStructType getStructType(Builder &builder, TypeRange fields) {
  return LLVM::LLVMStructType::getLiteral(builder.getContext(),
                                          llvm::to_vector(fields));
}

static Value getField(ImplicitLocOpBuilder &builder, Type type, Value pointer,
                      ArrayRef<LLVM::GEPArg> path) {
  return LLVM::GEPOp::create(builder, pointer.getType(), type, pointer, path);
}

/// The address of a structure on the stack that holds `values`.
static Value spill(ImplicitLocOpBuilder &builder, ValueRange values) {
  if (values.empty())
    return buildNull(builder);
  Type type = getStructType(builder, values.getTypes());
  Value memory;
  {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(&builder.getBlock()->getParent()->front());
    memory = LLVM::AllocaOp::create(builder, getPointerType(builder), type,
                                    buildInteger(builder, 1));
  }
  for (auto [position, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(
        builder, value,
        getField(builder, type, memory, {0, int32_t(position)}));
  return memory;
}

/// Adds a function, and points `builder` into it.
static LLVM::LLVMFuncOp startFunction(ImplicitLocOpBuilder &builder,
                                      const Twine &name, ArrayRef<Type> types,
                                      Type resultType = {}) {
  auto type = LLVM::LLVMFunctionType::get(
      resultType ? resultType : builder.getType<LLVM::LLVMVoidType>(), types);
  auto function = LLVM::LLVMFuncOp::create(builder, name.str(), type,
                                           LLVM::Linkage::Internal);
  builder.setInsertionPointToStart(function.addEntryBlock(builder));
  return function;
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

namespace {
/// What the lowering of one op works with.
struct Lowering {
  ImplicitLocOpBuilder &builder;
  ConversionPatternRewriter &rewriter;
  const LLVMTypeConverter &converter;
  RuntimeCalls &runtime;

  Value getOwner(Value buffer) {
    return MemRefDescriptor(buffer).allocatedPtr(builder, builder.getLoc());
  }
  Value getData(Value buffer) {
    return MemRefDescriptor(buffer).alignedPtr(builder, builder.getLoc());
  }

  /// The block of a buffer on the device holds only its address there.
  Value getAddress(Value block, bool isOnDevice) {
    return isOnDevice ? LLVM::LoadOp::create(builder, block.getType(), block)
                      : block;
  }

  /// Splits the block at `op`, and returns the second half, whose argument is a
  /// unique block of memory. If `buffer` is unique, control goes straight
  /// there. The builder is left on the other path.
  Block *skipIfUnique(Operation *op, Value buffer);

  /// The same for an allocation that the caller's array for the result at
  /// `position` may replace. The arguments are the buffer's owner and its data.
  Block *skipIfLent(AllocOp op, int64_t position);

  /// Each returns the op's result, if it has one.
  Value lower(AllocOp op, AllocOp::Adaptor operands);
  Value lower(RetainOp op, RetainOp::Adaptor operands);
  Value lower(ReleaseOp op, ReleaseOp::Adaptor operands);
  Value lower(MakeUniqueOp op, MakeUniqueOp::Adaptor operands);
  Value lower(ResidentOp op, ResidentOp::Adaptor operands);
  Value lower(ViewOp op, ViewOp::Adaptor operands);
  Value lower(CheckOp op, CheckOp::Adaptor operands);
  Value lower(LaunchOp op, LaunchOp::Adaptor operands);
  Value lower(ContractOp op, ContractOp::Adaptor operands);
  Value lower(LibraryOp op, LibraryOp::Adaptor operands);
  Value lower(gpu::LaunchFuncOp op, gpu::LaunchFuncOp::Adaptor operands);
};

template <typename Op>
struct Lower : ConvertOpToLLVMPattern<Op> {
  Lower(const LLVMTypeConverter &converter, RuntimeCalls &runtime)
      : ConvertOpToLLVMPattern<Op>(converter), runtime(runtime) {}

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor operands,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
    Lowering lowering{builder, rewriter, *this->getTypeConverter(), runtime};
    if (Value result = lowering.lower(op, operands))
      rewriter.replaceOp(op, result);
    else
      rewriter.eraseOp(op);
    return success();
  }

  RuntimeCalls &runtime;
};
} // namespace

Block *Lowering::skipIfLent(AllocOp op, int64_t position) {
  MemRefType type = op.getType();
  SmallVector<Value> arguments = {
      buildInteger(builder, position),
      buildInteger(builder, getElementBytes(type.getElementType())),
      buildInteger(builder, type.getNumElements())};
  Value lent =
      runtime.call(builder, "autodiffRtBorrowResult", arguments).getResult();
  Value null = buildNull(builder);
  Value isLent =
      LLVM::ICmpOp::create(builder, LLVM::ICmpPredicate::ne, lent, null);
  Block *before = op->getBlock();
  Block *after = rewriter.splitBlock(before, op->getIterator());
  after->addArguments({null.getType(), lent.getType()},
                      {op.getLoc(), op.getLoc()});
  Block *allocate = builder.createBlock(after);
  builder.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(builder, isLent, after, ValueRange{null, lent},
                         allocate, ValueRange());
  builder.setInsertionPointToEnd(allocate);
  return after;
}

Value Lowering::lower(AllocOp op, AllocOp::Adaptor operands) {
  MemRefType type = op.getType();
  auto result = op->getAttrOfType<IntegerAttr>(kResultAttrName);
  Block *after = result ? skipIfLent(op, result.getInt()) : nullptr;
  SmallVector<Value> extents;
  if (!type.hasStaticShape())
    for (auto [axis, extent] : llvm::enumerate(type.getShape()))
      extents.push_back(type.isDynamicDim(axis)
                            ? operands.getSizes()[type.getDynamicDimIndex(axis)]
                            : buildInteger(builder, extent));
  Value shape = type.hasStaticShape() && type.getRank()
                    ? runtime.getArray(builder, type.getShape())
                    : spill(builder, extents);
  Value block =
      runtime
          .call(builder,
                op.getDevice() ? "autodiffRtDeviceAllocate"
                               : "autodiffRtAllocate",
                {runtime.getLocation(builder),
                 buildInteger(builder, getElementBytes(type.getElementType())),
                 shape, buildInteger(builder, type.getRank())})
          .getResult();
  Value data = getAddress(block, op.getDevice());
  if (after) {
    LLVM::BrOp::create(builder, ValueRange{block, data}, after);
    builder.setInsertionPointToStart(after);
    block = after->getArgument(0);
    data = after->getArgument(1);
  }
  return buildDescriptor(builder, converter, type, block, data,
                         operands.getSizes());
}

Value Lowering::lower(RetainOp, RetainOp::Adaptor operands) {
  runtime.call(builder, "autodiffRtRetain", getOwner(operands.getSource()));
  return nullptr;
}

Value Lowering::lower(ReleaseOp, ReleaseOp::Adaptor operands) {
  runtime.call(builder, "autodiffRtRelease", getOwner(operands.getSource()));
  return nullptr;
}

Block *Lowering::skipIfUnique(Operation *op, Value buffer) {
  using LLVM::ICmpOp, LLVM::ICmpPredicate;
  Value owner = getOwner(buffer);
  Value isWhole = LLVM::AndOp::create(
      builder,
      ICmpOp::create(builder, ICmpPredicate::eq, owner, getData(buffer)),
      ICmpOp::create(builder, ICmpPredicate::ne, owner, buildNull(builder)));
  Block *before = op->getBlock();
  Block *after = rewriter.splitBlock(before, op->getIterator());
  after->addArgument(owner.getType(), op->getLoc());
  Block *count = builder.createBlock(after), *copy = builder.createBlock(after);
  builder.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(builder, isWhole, count, copy)
      .setBranchWeights(ArrayRef<int32_t>{2000, 1});
  builder.setInsertionPointToEnd(count);
  Value references =
      LLVM::LoadOp::create(builder, builder.getI64Type(),
                           getField(builder, builder.getI8Type(), owner,
                                    {int32_t(AutodiffRtReferencesOffset)}));
  Value isUnique = ICmpOp::create(builder, ICmpPredicate::eq, references,
                                  buildInteger(builder, 1));
  LLVM::CondBrOp::create(builder, isUnique, after, owner, copy, ValueRange())
      .setBranchWeights(ArrayRef<int32_t>{2000, 1});
  builder.setInsertionPointToEnd(copy);
  return after;
}

Value Lowering::lower(MakeUniqueOp op, MakeUniqueOp::Adaptor operands) {
  Location loc = op.getLoc();
  auto type = cast<MemRefType>(op.getType());
  MemRefDescriptor buffer(operands.getSource());
  Block *after = op.getDevice() ? nullptr : skipIfUnique(op, buffer);
  Value bytes = buildInteger(builder, getElementBytes(type.getElementType()));
  for (int64_t axis : llvm::seq(type.getRank()))
    bytes =
        LLVM::MulOp::create(builder, bytes, buffer.size(builder, loc, axis));
  Value block = runtime
                    .call(builder,
                          op.getDevice() ? "autodiffRtDeviceMakeUnique"
                                         : "autodiffRtMakeUnique",
                          {runtime.getLocation(builder), getOwner(buffer),
                           getData(buffer), bytes})
                    .getResult();
  if (after) {
    LLVM::BrOp::create(builder, block, after);
    builder.setInsertionPointToStart(after);
    block = after->getArgument(0);
  }
  buffer.setAllocatedPtr(builder, loc, block);
  buffer.setAlignedPtr(builder, loc, getAddress(block, op.getDevice()));
  return buffer;
}

Value Lowering::lower(ResidentOp op, ResidentOp::Adaptor operands) {
  MemRefType type = op.getType();
  Value data =
      runtime
          .call(builder, "autodiffRtDeviceConstant",
                {runtime.getLocation(builder), getData(operands.getSource()),
                 buildInteger(builder,
                              type.getNumElements() *
                                  getElementBytes(type.getElementType())),
                 runtime.getArray(builder, op.getHash())})
          .getResult();
  return buildDescriptor(builder, converter, type, buildNull(builder), data,
                         {});
}

Value Lowering::lower(ViewOp op, ViewOp::Adaptor operands) {
  Value source = operands.getSource(), data = getData(source);
  if (Value offset = operands.getOffset())
    data = getField(
        builder,
        converter.convertType(op.getSource().getType().getElementType()), data,
        {offset});
  return buildDescriptor(builder, converter, op.getType(),
                         op.getBorrowed() ? buildNull(builder)
                                          : getOwner(source),
                         data, operands.getSizes());
}

Value Lowering::lower(CheckOp op, CheckOp::Adaptor operands) {
  Block *before = op->getBlock();
  Block *after = rewriter.splitBlock(before, op->getIterator());
  Block *failed = builder.createBlock(after);
  runtime.call(builder, "autodiffRtFail",
               {runtime.getLocation(builder),
                runtime.getString(builder, op.getMessage()),
                spill(builder, operands.getValues()),
                buildInteger(builder, op.getValues().size())});
  LLVM::BrOp::create(builder, after);
  builder.setInsertionPointToEnd(before);
  LLVM::CondBrOp::create(builder, operands.getCondition(), after, failed)
      .setBranchWeights(ArrayRef<int32_t>{2000, 1});
  return nullptr;
}

/// Ends `start` with a call of `callee`. It gets `arguments`, and then the
/// fields from `first` on of a closure that has these types.
static void callWithClosure(ImplicitLocOpBuilder &builder,
                            LLVM::LLVMFuncOp start, FlatSymbolRefAttr callee,
                            SmallVector<Value> arguments, TypeRange fields,
                            int32_t first) {
  Type closure = getStructType(builder, fields);
  for (int32_t position : llvm::seq<int32_t>(first, int32_t(fields.size())))
    arguments.push_back(LLVM::LoadOp::create(
        builder, fields[position],
        getField(builder, closure, start.getArgument(0), {0, position})));
  LLVM::CallOp::create(builder, TypeRange(), callee, arguments)
      .setAlwaysInline(true);
  LLVM::ReturnOp::create(builder, ValueRange());
}

/// Adds the function through which the runtime calls `task`, with a closure
/// that holds values of these types.
static LLVM::LLVMFuncOp buildTaskStart(ImplicitLocOpBuilder builder,
                                       FlatSymbolRefAttr task,
                                       TypeRange captures) {
  Type pointer = getPointerType(builder);
  LLVM::LLVMFuncOp start =
      startFunction(builder, task.getValue() + ".start",
                    {pointer, builder.getI64Type(), pointer});
  Value scratch = start.getArgument(2), zero = buildInteger(builder, 0);
  callWithClosure(builder, start, task,
                  {start.getArgument(1), scratch, scratch, zero, zero,
                   buildInteger(builder, 1)},
                  captures, /*first=*/0);
  return start;
}

/// As `buildTaskStart`, for the epilogue of a contraction.
static LLVM::LLVMFuncOp buildEpilogueStart(ImplicitLocOpBuilder builder,
                                           FlatSymbolRefAttr epilogue,
                                           TypeRange closure) {
  SmallVector<Type> types = {getPointerType(builder)};
  types.append(ContractOp::kNumTileArguments, builder.getI64Type());
  LLVM::LLVMFuncOp start =
      startFunction(builder, epilogue.getValue() + ".start", types);
  callWithClosure(builder, start, epilogue,
                  SmallVector<Value>(start.getArguments().drop_front()),
                  closure, ContractOp::kNumTileArguments);
  return start;
}

Value Lowering::lower(LaunchOp op, LaunchOp::Adaptor operands) {
  SmallVector<Value> captures = converter.promoteOperands(
      op.getLoc(), op.getCaptures(), operands.getCaptures(), builder);
  LLVM::LLVMFuncOp &start = runtime.taskStarts[op.getTaskAttr()];
  if (!start)
    start = buildTaskStart(runtime.atModuleStart(op.getLoc()), op.getTaskAttr(),
                           ValueRange(captures).getTypes());
  runtime.call(builder, "autodiffRtLaunch",
               {LLVM::AddressOfOp::create(builder, start),
                spill(builder, captures), operands.getCount(),
                operands.getScratchBytes()});
  return nullptr;
}

Value Lowering::lower(ContractOp op, ContractOp::Adaptor operands) {
  Type element = op.getA().getType().getElementType();
  SmallVector<Value> arguments = {
      buildInteger(builder, *getRuntimeElementType(element), 32),
      getData(operands.getA()),
      getData(operands.getB()),
      getData(operands.getC()),
      spill(builder, operands.getLoops()),
      buildInteger(builder, op.getLoops().size() / 4),
      operands.getFreshCount()};
  StringRef routine = "autodiffRtContract";
  if (FlatSymbolRefAttr epilogue = op.getEpilogueAttr()) {
    routine = "autodiffRtContractAndFinish";
    SmallVector<Value> closure = converter.promoteOperands(
        op.getLoc(), op.getClosure(), operands.getClosure(), builder);
    LLVM::LLVMFuncOp &start = runtime.taskStarts[epilogue];
    if (!start)
      start = buildEpilogueStart(runtime.atModuleStart(op.getLoc()), epilogue,
                                 ValueRange(closure).getTypes());
    arguments.append(
        {LLVM::AddressOfOp::create(builder, start), spill(builder, closure)});
  } else if (op.getIsDone()) {
    routine = "autodiffRtDeviceContract";
    arguments.append({buildInteger(builder, op.getWidened()),
                      getData(operands.getIsDone())});
    runtime.call(builder, "autodiffRtLocate", runtime.getLocation(builder));
  }
  runtime.call(builder, routine, arguments);
  return nullptr;
}

Value Lowering::lower(LibraryOp op, LibraryOp::Adaptor operands) {
  SmallVector<Value> arguments = operands.getOperands();
  for (auto [argument, type] :
       llvm::zip_equal(arguments, op->getOperandTypes()))
    if (isa<MemRefType>(type))
      argument = getData(argument);
  runtime.call(builder, "autodiffRtLocate", runtime.getLocation(builder));
  runtime.call(builder, op.getCallee(), arguments);
  return nullptr;
}

Value Lowering::lower(gpu::LaunchFuncOp op,
                      gpu::LaunchFuncOp::Adaptor operands) {
  SmallVector<Value> parameters;
  SmallVector<int64_t> layout = {
      runtime.kernelNumbers
          .try_emplace(op.getKernelName(), runtime.kernelNumbers.size())
          .first->second,
      op.getNumKernelOperands()};
  for (auto [value, type] : llvm::zip_equal(
           operands.getKernelOperands(), op.getKernelOperands().getTypes())) {
    Value passed = isa<MemRefType>(type) ? getData(value) : value;
    parameters.push_back(spill(builder, passed));
    layout.push_back(int64_t(DataLayout().getTypeSize(passed.getType())));
  }
  // The runtime fills in the first two.
  parameters.front() = parameters[1] = buildNull(builder);
  auto checks = op->getAttrOfType<StringAttr>(checksAttrName);
  runtime.call(builder, "autodiffRtDeviceEnqueue",
               {runtime.getLocation(builder),
                LLVM::AddressOfOp::create(builder, getPointerType(builder),
                                          deviceImageName),
                runtime.getString(builder, op.getKernelName().getValue()),
                checks.empty() ? buildNull(builder)
                               : runtime.getString(builder, checks.getValue()),
                operands.getGridSizeX(), operands.getBlockSizeX(),
                spill(builder, parameters), runtime.getArray(builder, layout)});
  return nullptr;
}

void kernel::populateKernelToLLVMPatterns(const LLVMTypeConverter &converter,
                                          RuntimeCalls &runtime,
                                          RewritePatternSet &patterns) {
  patterns.add<Lower<AllocOp>, Lower<RetainOp>, Lower<ReleaseOp>,
               Lower<MakeUniqueOp>, Lower<ResidentOp>, Lower<ViewOp>,
               Lower<CheckOp>, Lower<LaunchOp>, Lower<ContractOp>,
               Lower<LibraryOp>, Lower<gpu::LaunchFuncOp>>(converter, runtime);
}

//===----------------------------------------------------------------------===//
// Entries
//===----------------------------------------------------------------------===//

/// A function that takes arrays of `AutodiffTensor` for `function`.
static LLVM::LLVMFuncOp buildEntryBody(const LLVMTypeConverter &converter,
                                       RuntimeCalls &runtime,
                                       LLVM::LLVMFuncOp function,
                                       FunctionType type) {
  Location loc = function.getLoc();
  ImplicitLocOpBuilder builder = runtime.atModuleStart(loc);
  Type pointer = getPointerType(builder), i64 = builder.getI64Type();
  LLVM::LLVMFuncOp body =
      startFunction(builder, function.getName() + ".start", {pointer, pointer});
  auto getMember = [&](Value array, size_t position, size_t offset) {
    return getField(builder, builder.getI8Type(), array,
                    {int32_t(position * sizeof(AutodiffTensor) + offset)});
  };
  constexpr size_t data = offsetof(AutodiffTensor, data);
  auto extent = [](size_t axis) {
    return offsetof(AutodiffTensor, shape) + axis * sizeof(int64_t);
  };

  SmallVector<Value> arguments;
  for (auto [position, input] : llvm::enumerate(type.getInputs())) {
    auto load = [&](Type loaded, size_t offset) -> Value {
      return LLVM::LoadOp::create(
          builder, loaded, getMember(body.getArgument(0), position, offset));
    };
    auto memref = cast<MemRefType>(input);
    SmallVector<Value> sizes;
    for (int64_t axis : llvm::seq(memref.getRank()))
      if (memref.isDynamicDim(axis))
        sizes.push_back(load(i64, extent(axis)));
    Value owner = buildNull(builder);
    MemRefDescriptor::unpack(builder, loc,
                             buildDescriptor(builder, converter, memref, owner,
                                             load(pointer, data), sizes),
                             memref, arguments);
  }

  auto call = LLVM::CallOp::create(builder, function, arguments);
  call.setAlwaysInline(true);
  for (auto [position, output] : llvm::enumerate(type.getResults())) {
    auto store = [&](Value value, size_t offset) {
      LLVM::StoreOp::create(builder, value,
                            getMember(body.getArgument(1), position, offset));
    };
    MemRefDescriptor result(type.getNumResults() == 1
                                ? call.getResult()
                                : LLVM::ExtractValueOp::create(
                                      builder, call.getResult(), position));
    store(result.alignedPtr(builder, loc), data);
    store(result.allocatedPtr(builder, loc), offsetof(AutodiffTensor, owner));
    for (int64_t axis : llvm::seq(cast<MemRefType>(output).getRank()))
      store(result.size(builder, loc, axis), extent(axis));
  }
  LLVM::ReturnOp::create(builder, ValueRange());
  return body;
}

void kernel::buildEntry(const LLVMTypeConverter &converter,
                        RuntimeCalls &runtime, StringRef name,
                        LLVM::LLVMFuncOp function, FunctionType type,
                        ArrayRef<int64_t> written, bool isOnDevice) {
  SmallVector<int64_t> signature = {type.getNumInputs(), type.getNumResults()};
  for (Type parameter :
       llvm::concat<const Type>(type.getInputs(), type.getResults())) {
    auto memref = cast<MemRefType>(parameter);
    signature.append(
        {*getRuntimeElementType(memref.getElementType()), memref.getRank()});
    llvm::append_range(signature, memref.getShape());
  }
  if (!written.empty() || isOnDevice) {
    signature.insert(signature.begin(), written.begin(), written.end());
    signature.insert(signature.begin(), std::ssize(written));
  }
  LLVM::LLVMFuncOp body = buildEntryBody(converter, runtime, function, type);

  ImplicitLocOpBuilder builder = runtime.atModuleStart(function.getLoc());
  Type pointer = getPointerType(builder), status = builder.getI32Type();
  LLVM::LLVMFuncOp entry =
      startFunction(builder, name, {pointer, pointer, pointer}, status);
  entry.setLinkage(LLVM::Linkage::External);
  LLVM::CallOp call = runtime.call(
      builder,
      isOnDevice        ? "autodiffRtInvokeOnDevice"
      : written.empty() ? "autodiffRtInvoke"
                        : "autodiffRtInvokeInPlace",
      {entry.getArgument(0), LLVM::AddressOfOp::create(builder, body),
       runtime.getLocation(builder), runtime.getArray(builder, signature),
       entry.getArgument(1), entry.getArgument(2)});
  LLVM::ReturnOp::create(builder, call.getResult());
}
