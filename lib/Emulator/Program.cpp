//===- Program.cpp - NVVM kernels, compiled for the host ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Approximations.h"
#include "autodiff/Runtime/Support.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/ReplaceConstant.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/PromoteMemToReg.h"

using namespace llvm;
namespace emulator = autodiff::emulator;
using emulator::Allocation;
using emulator::Exchange;
using emulator::Kernel;
using emulator::Program;
using emulator::SyncPoint;

static constexpr StringLiteral kTranslateName = "emulator.translate";
static constexpr StringLiteral kExp2Name = "emulator.exp2",
                               kReciprocalName = "emulator.reciprocal";
static constexpr unsigned kSharedSpace = 3;

namespace {
/// Rewrites one kernel as `Kernel::step`.
class Rewriter {
public:
  Rewriter(Function &original, Kernel &kernel);
  Error run();

private:
  enum Argument : uint8_t {
    Parameters,
    Frame,
    Exchanged,
    From,
    Thread,
    Block,
    NumThreads,
    NumBlocks
  };

  void routeAccess(Instruction &access);
  Error replaceIntrinsic(IntrinsicInst &call);
  void suspendAt(IntrinsicInst &call, SyncPoint syncPoint);
  void moveVariablesToFrame();

  Kernel &kernel;
  IRBuilder<> builder;
  Function *step;
  /// Jumps to the synchronization point at which the thread resumes.
  SwitchInst *dispatch;
  /// The branch at each synchronization point, which will become a return.
  SmallVector<Instruction *> suspensions;
};
} // namespace

static SmallVector<Instruction *> getInstructions(Function &function) {
  return to_vector(make_pointer_range(instructions(function)));
}

/// Promotes the thread's local variables to SSA values, which first needs the
/// memref descriptors around them folded away. No other memory access changes.
static void promoteVariables(Function &function) {
  // Repeat for as long as a round removes an instruction.
  for (unsigned before = UINT_MAX; function.getInstructionCount() < before;) {
    before = function.getInstructionCount();
    for (BasicBlock &block : function)
      SimplifyInstructionsInBlock(&block);
  }
  SmallVector<AllocaInst *> variables;
  for (Instruction &instruction : function.front())
    if (auto *variable = dyn_cast<AllocaInst>(&instruction);
        variable && isAllocaPromotable(variable))
      variables.push_back(variable);
  DominatorTree dominators(function);
  PromoteMemToReg(variables, dominators);
}

Rewriter::Rewriter(Function &original, Kernel &kernel)
    : kernel(kernel), builder(original.getContext()) {
  Type *pointer = builder.getPtrTy(), *i32 = builder.getInt32Ty();
  step = Function::Create(
      FunctionType::get(i32,
                        {pointer, pointer, pointer, i32, i32, i32, i32, i32},
                        /*isVarArg=*/false),
      Function::ExternalLinkage, "", original.getParent());
  step->takeName(&original);
  builder.SetInsertPoint(BasicBlock::Create(builder.getContext(), "", step));
  for (llvm::Argument &argument : original.args()) {
    kernel.parameters.push_back(
        {original.getDataLayout().getTypeStoreSize(argument.getType()),
         argument.getParamAlign().valueOrOne().value()});
    Value *slot = builder.CreateConstGEP1_32(pointer, step->getArg(Parameters),
                                             argument.getArgNo());
    argument.replaceAllUsesWith(builder.CreateLoad(
        argument.getType(), builder.CreateLoad(pointer, slot)));
  }
  dispatch = builder.CreateSwitch(step->getArg(From), &original.front());
  step->splice(step->end(), &original);
  original.eraseFromParent();
}

void Rewriter::routeAccess(Instruction &access) {
  const DataLayout &layout = step->getDataLayout();
  auto route = [&](llvm::Use &pointer, Value *bytes, Align alignment,
                   emulator::Use use) {
    if (isa<AllocaInst, GlobalVariable>(
            getUnderlyingObject(pointer, /*MaxLookup=*/0)))
      return;
    Type *i64 = builder.getInt64Ty();
    FunctionCallee translate = step->getParent()->getOrInsertFunction(
        kTranslateName, builder.getPtrTy(), i64, i64, i64, i64);
    Value *real = builder.CreateCall(
        translate,
        {builder.CreatePtrToInt(pointer, i64), builder.CreateZExt(bytes, i64),
         builder.getInt64(alignment.value()), builder.getInt64(use)});
    pointer.set(builder.CreateAddrSpaceCast(real, pointer->getType()));
  };
  auto size = [&](Value *value) {
    return builder.getInt64(layout.getTypeStoreSize(value->getType()));
  };
  if (auto *load = dyn_cast<LoadInst>(&access)) {
    // The initial load of a compare-and-swap loop may be stale, so it is not a
    // race.
    auto isCompared = [](Value *value) {
      return any_of(value->uses(), [](llvm::Use &use) {
        return isa<AtomicCmpXchgInst>(use.getUser()) && use.getOperandNo() == 1;
      });
    };
    bool isGuess = isCompared(load) || any_of(load->users(), [&](User *user) {
                     return isa<PHINode>(user) && isCompared(user);
                   });
    route(load->getOperandUse(0), size(load), load->getAlign(),
          isGuess || !load->isSimple() ? emulator::Atomic : emulator::Read);
  } else if (auto *store = dyn_cast<StoreInst>(&access)) {
    route(store->getOperandUse(1), size(store->getValueOperand()),
          store->getAlign(), emulator::Write);
  } else if (auto *update = dyn_cast<AtomicRMWInst>(&access)) {
    route(update->getOperandUse(0), size(update), update->getAlign(),
          emulator::Atomic);
  } else if (auto *swap = dyn_cast<AtomicCmpXchgInst>(&access)) {
    route(swap->getOperandUse(0), size(swap->getNewValOperand()),
          swap->getAlign(), emulator::Atomic);
  } else if (auto *bulk = dyn_cast<MemIntrinsic>(&access)) {
    route(bulk->getRawDestUse(), bulk->getLength(), Align(), emulator::Write);
    if (auto *copy = dyn_cast<MemTransferInst>(bulk))
      route(copy->getRawSourceUse(), copy->getLength(), Align(),
            emulator::Read);
  }
}

void Rewriter::suspendAt(IntrinsicInst &call, SyncPoint syncPoint) {
  auto field = [&](size_t offset) {
    return builder.CreateConstGEP1_64(builder.getInt8Ty(),
                                      step->getArg(Exchanged), offset);
  };
  // The operands of each of these intrinsics are a prefix of the fields. That
  // which a block's barrier has in place of a mask is its number.
  for (auto [operand, offset] :
       zip(call.args(),
           ArrayRef{offsetof(Exchange, mask), offsetof(Exchange, value),
                    offsetof(Exchange, distance)}))
    builder.CreateStore(builder.CreateZExt(operand, builder.getInt32Ty()),
                        field(offset));
  BasicBlock *before = call.getParent();
  before->splitBasicBlock(&call);
  suspensions.push_back(before->getTerminator());
  kernel.syncPoints.push_back(syncPoint);
  builder.SetInsertPoint(&call);
  if (!call.getType()->isVoidTy())
    call.replaceAllUsesWith(
        builder.CreateLoad(call.getType(), field(offsetof(Exchange, result))));
}

Error Rewriter::replaceIntrinsic(IntrinsicInst &call) {
  auto approximate = [&](StringRef name, bool flushes) {
    Type *f32 = builder.getFloatTy();
    FunctionCallee function = step->getParent()->getOrInsertFunction(
        name, f32, f32, builder.getInt32Ty());
    call.replaceAllUsesWith(builder.CreateCall(
        function, {call.getArgOperand(0), builder.getInt32(flushes)}));
  };
  switch (call.getIntrinsicID()) {
  case Intrinsic::nvvm_ex2_approx:
    approximate(kExp2Name, /*flushes=*/false);
    break;
  case Intrinsic::nvvm_ex2_approx_ftz:
    approximate(kExp2Name, /*flushes=*/true);
    break;
  case Intrinsic::nvvm_rcp_approx_ftz_f:
    approximate(kReciprocalName, /*flushes=*/true);
    break;
  case Intrinsic::nvvm_fma_rn_sat_f: {
    Value *sum = builder.CreateFMA(call.getArgOperand(0), call.getArgOperand(1),
                                   call.getArgOperand(2));
    call.replaceAllUsesWith(builder.CreateMinNum(
        builder.CreateMaxNum(sum, ConstantFP::get(call.getType(), 0)),
        ConstantFP::get(call.getType(), 1)));
    break;
  }
  case Intrinsic::nvvm_read_ptx_sreg_tid_x:
    call.replaceAllUsesWith(step->getArg(Thread));
    break;
  case Intrinsic::nvvm_read_ptx_sreg_ctaid_x:
    call.replaceAllUsesWith(step->getArg(Block));
    break;
  case Intrinsic::nvvm_read_ptx_sreg_ntid_x:
    call.replaceAllUsesWith(step->getArg(NumThreads));
    break;
  case Intrinsic::nvvm_read_ptx_sreg_nctaid_x:
    call.replaceAllUsesWith(step->getArg(NumBlocks));
    break;
  case Intrinsic::nvvm_barrier_cta_sync_aligned_all:
  case Intrinsic::nvvm_barrier_cta_sync_all:
    suspendAt(call, SyncPoint::Barrier);
    break;
  case Intrinsic::nvvm_barrier_cta_red_popc_aligned_all:
    suspendAt(call, SyncPoint::CountingBarrier);
    break;
  case Intrinsic::nvvm_bar_warp_sync:
    suspendAt(call, SyncPoint::WarpBarrier);
    break;
  case Intrinsic::nvvm_shfl_sync_bfly_i32:
    suspendAt(call, SyncPoint::ShuffleButterfly);
    break;
  case Intrinsic::nvvm_shfl_sync_up_i32:
    suspendAt(call, SyncPoint::ShuffleUp);
    break;
  case Intrinsic::nvvm_shfl_sync_down_i32:
    suspendAt(call, SyncPoint::ShuffleDown);
    break;
  case Intrinsic::nvvm_vote_ballot_sync:
    suspendAt(call, SyncPoint::Ballot);
    break;
  case Intrinsic::nvvm_exit: {
    BasicBlock *before = call.getParent();
    before->splitBasicBlock(&call);
    before->getTerminator()->eraseFromParent();
    IRBuilder<>(before).CreateRet(builder.getInt32(uint32_t(SyncPoint::End)));
    break;
  }
  case Intrinsic::nvvm_membar_gl:
  case Intrinsic::lifetime_start:
  case Intrinsic::lifetime_end:
    break;
  default:
    if (!call.getCalledFunction()->isTargetIntrinsic())
      return Error::success();
    return createStringError("the emulator cannot run " +
                             call.getCalledFunction()->getName());
  }
  call.eraseFromParent();
  return Error::success();
}

/// Moves every value that may be live across a synchronization point to the
/// thread's frame.
void Rewriter::moveVariablesToFrame() {
  BasicBlock *entry = dispatch->getParent();
  for (Instruction *instruction : getInstructions(*step))
    if (instruction->getParent() != entry && !isa<AllocaInst>(instruction) &&
        (instruction->isUsedOutsideOfBlock(instruction->getParent()) ||
         any_of(instruction->users(), IsaPred<PHINode>)))
      DemoteRegToStack(*instruction);
  for (Instruction *instruction : getInstructions(*step))
    if (auto *phi = dyn_cast<PHINode>(instruction))
      DemotePHIToStack(phi);
  builder.SetInsertPoint(dispatch);
  for (Instruction *instruction : getInstructions(*step)) {
    if (auto *variable = dyn_cast<AllocaInst>(instruction)) {
      kernel.frameBytes = alignTo(kernel.frameBytes, variable->getAlign());
      variable->replaceAllUsesWith(builder.CreateConstGEP1_64(
          builder.getInt8Ty(), step->getArg(Frame), kernel.frameBytes));
      kernel.frameBytes += *variable->getAllocationSize(step->getDataLayout());
      variable->eraseFromParent();
    }
  }
  kernel.frameBytes = alignTo(kernel.frameBytes, alignof(std::max_align_t));
}

Error Rewriter::run() {
  for (Instruction *instruction : getInstructions(*step)) {
    builder.SetInsertPoint(instruction);
    if (instruction->getParent() != dispatch->getParent())
      routeAccess(*instruction);
  }
  for (Instruction *instruction : getInstructions(*step)) {
    builder.SetInsertPoint(instruction);
    if (isa<ReturnInst>(instruction)) {
      builder.CreateRet(builder.getInt32(uint32_t(SyncPoint::End)));
      instruction->eraseFromParent();
    } else if (auto *call = dyn_cast<IntrinsicInst>(instruction)) {
      if (Error error = replaceIntrinsic(*call))
        return error;
    }
  }
  if (!suspensions.empty())
    moveVariablesToFrame();
  for (auto [position, suspension] : enumerate(suspensions)) {
    ConstantInt *number = builder.getInt32(kernel.syncPoints.size() -
                                           suspensions.size() + position);
    dispatch->addCase(number, suspension->getSuccessor(0));
    IRBuilder<>(suspension).CreateRet(number);
    suspension->eraseFromParent();
  }
  return Error::success();
}

Program::Program(emulator::Memory &memory) : memory(memory) {}

Program::~Program() {
  for (Allocation *allocation : shared)
    memory.free(allocation->address);
}

Expected<std::unique_ptr<Program>> Program::compile(StringRef bitcode,
                                                    emulator::Memory &memory) {
  InitializeNativeTarget();
  InitializeNativeTargetAsmPrinter();
  auto context = std::make_unique<LLVMContext>();
  auto program = std::make_unique<Program>(memory);
  std::unique_ptr<Module> module;
  if (Error error =
          parseBitcodeFile({bitcode, "kernels"}, *context).moveInto(module))
    return error;
  auto machine = orc::JITTargetMachineBuilder::detectHost();
  if (!machine)
    return machine.takeError();
  machine->setCodeGenOptLevel(CodeGenOptLevel::None);
  // The bf16 conversions of these extensions flush subnormal numbers to zero,
  // which a GPU does not.
  if (machine->getTargetTriple().isX86())
    machine->addFeatures({"-avx512bf16", "-avxneconvert"});
  if (Error error = orc::LLJITBuilder()
                        .setJITTargetMachineBuilder(*machine)
                        .create()
                        .moveInto(program->jit))
    return error;
  orc::LLJIT &jit = *program->jit;
  module->setTargetTriple(jit.getTargetTriple());
  module->setDataLayout(jit.getDataLayout());

  for (GlobalVariable &variable : make_early_inc_range(module->globals())) {
    if (variable.getAddressSpace() != kSharedSpace)
      continue;
    Allocation *allocation = memory.allocate(
        module->getDataLayout().getTypeAllocSize(variable.getValueType()),
        /*isShared=*/true);
    if (!allocation)
      return createStringError("the emulator has run out of addresses");
    program->shared.push_back(allocation);
    convertUsersOfConstantsToInstructions(&variable);
    for (User *user : variable.users())
      if (auto &own =
              program
                  ->kernels[cast<Instruction>(user)->getFunction()->getName()]
                  .shared;
          !is_contained(own, allocation))
        own.push_back(allocation);
    variable.replaceAllUsesWith(ConstantExpr::getIntToPtr(
        ConstantInt::get(Type::getInt64Ty(*context), allocation->address),
        variable.getType()));
    variable.eraseFromParent();
  }
  for (Function *function : to_vector(make_pointer_range(*module))) {
    if (function->getCallingConv() != CallingConv::PTX_Kernel)
      continue;
    Kernel &kernel = program->kernels[function->getName()];
    kernel.name = function->getName();
    promoteVariables(*function);
    if (Error error = Rewriter(*function, kernel).run())
      return error;
  }
  if (std::string why;
      verifyModule(*module, std::make_unique<raw_string_ostream>(why).get()))
    return createStringError("the emulator cannot run these kernels: " + why);

  auto symbol = [&](StringRef name, auto *function) {
    return orc::SymbolMap::value_type(
        jit.mangleAndIntern(name),
        orc::ExecutorSymbolDef::fromPtr(function, JITSymbolFlags::Exported));
  };
  cantFail(jit.getMainJITDylib().define(orc::absoluteSymbols(
      {symbol(kTranslateName, emulator::translateAddress),
       symbol(kExp2Name, emulator::approximateExp2),
       symbol(kReciprocalName, emulator::approximateReciprocal),
#ifdef __x86_64__
       symbol("__trunctfbf2", autodiffRtQuadToBFloat),
       symbol("__truncxfbf2", autodiffRtExtendedToBFloat),
#endif
       symbol("__truncsfbf2", autodiffRtFloatToBFloat),
       symbol("__truncdfbf2", autodiffRtDoubleToBFloat)})));
  // LLVM calls libgcc to convert f16. Load it explicitly, because under Python
  // its symbols are not global.
  auto helpers = orc::DynamicLibrarySearchGenerator::Load(
      "libgcc_s.so.1", jit.getDataLayout().getGlobalPrefix());
  if (!helpers)
    return helpers.takeError();
  jit.getMainJITDylib().addGenerator(std::move(*helpers));
  if (Error error = jit.addIRModule({std::move(module), std::move(context)}))
    return error;
  for (auto &[name, kernel] : program->kernels) {
    Expected<orc::ExecutorAddr> address = jit.lookup(name);
    if (!address)
      return address.takeError();
    kernel.step = address->toPtr<decltype(kernel.step)>();
  }
  return program;
}
