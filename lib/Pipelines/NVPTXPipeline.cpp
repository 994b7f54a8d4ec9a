//===- NVPTXPipeline.cpp - From requests to a gpu.binary ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "UnusualTypes.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "autodiff/Kernel/Math/Passes.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "autodiff/Target/CPU/Passes.h"
#include "autodiff/Target/GPU/Passes.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr StringLiteral kLibdevicePrefix = "__nv_";

/// The folder that has libdevice, or nothing.
static std::string findToolkit(StringRef spare) {
  const char *named = std::getenv("CUDA_HOME");
  for (StringRef folder : {StringRef(named ? named : "/usr/local/cuda"), spare})
    if (llvm::sys::fs::exists(folder + "/nvvm/libdevice/libdevice.10.bc"))
      return folder.str();
  return "";
}

namespace {
/// Gives the kernels their target, or says what compiling for it would lack.
struct AttachTarget
    : PassWrapper<AttachTarget, OperationPass<gpu::GPUModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(AttachTarget)

  AttachTarget(std::string chip, int optLevel, bool hasToolkit)
      : chip(std::move(chip)), optLevel(optLevel), hasToolkit(hasToolkit) {}

  void runOnOperation() override {
    // Each chip with the first version of PTX that knows it.
    StringRef version =
        llvm::StringSwitch<StringRef>(chip)
            .Cases({"sm_80", "sm_86", "sm_87", "sm_89", "sm_90"}, "+ptx78")
            .Cases({"sm_100", "sm_120"}, "+ptx87")
            .Default("");
    if (version.empty()) {
      emitError(UnknownLoc::get(&getContext()))
          << "the chip '" << chip
          << "' is none of sm_80, sm_86, sm_87, sm_89, sm_90, sm_100 and "
             "sm_120";
      return signalPassFailure();
    }
    WalkResult result = getOperation().walk([&](LLVM::CallOp call)
                                                -> WalkResult {
      if (hasToolkit || !call.getCallee()->starts_with(kLibdevicePrefix))
        return WalkResult::advance();
      return emitError(call.getLoc())
             << "this needs CUDA's libdevice; set CUDA_HOME to a toolkit, or "
                "install mlir-autodiff[cuda] with pip";
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    Attribute target = NVVM::NVVMTargetAttr::get(
        &getContext(), optLevel, "nvptx64-nvidia-cuda", chip, version);
    getOperation().setTargetsAttr(ArrayAttr::get(&getContext(), target));
  }

  std::string chip;
  int optLevel;
  bool hasToolkit;
};

/// Runs `gpu-module-to-binary`. Given no toolkit, that pass looks for one in
/// the environment, reports an error if libdevice is not there, and succeeds
/// all the same. This drops such errors.
struct SerializeKernels
    : PassWrapper<SerializeKernels, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SerializeKernels)

  explicit SerializeKernels(const GpuModuleToBinaryPassOptions &options) {
    pipeline.addPass(createGpuModuleToBinaryPass(options));
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    pipeline.getDependentDialects(registry);
  }

  void runOnOperation() override {
    std::vector<Diagnostic> held;
    uint64_t thread = llvm::get_threadid();
    std::optional<ScopedDiagnosticHandler> holder(
        std::in_place, &getContext(), [&](Diagnostic &diagnostic) {
          if (llvm::get_threadid() != thread)
            return failure();
          held.push_back(std::move(diagnostic));
          return success();
        });
    if (succeeded(runPipeline(pipeline, getOperation())))
      return;
    holder.reset();
    for (Diagnostic &diagnostic : held)
      getContext().getDiagEngine().emit(std::move(diagnostic));
    signalPassFailure();
  }

  OpPassManager pipeline{ModuleOp::getOperationName()};
};
} // namespace

/// From requests to host code and a `gpu.module` of kernels.
static void addKernels(OpPassManager &manager, ArrayRef<std::string> entries,
                       bool tuned) {
  addConversionToNests(manager, entries, tuned, /*isForHost=*/false,
                       {SparseProducts::Entries, /*parallelScans=*/tuned});
  OpPassManager &functions = manager.nest<func::FuncOp>();
  addKernelFormation(functions, tuned, /*isForHost=*/false);
  functions.addPass(createKeepScalarsOnDevicePass());
  functions.addPass(createCountReferencesPass({/*reuse=*/tuned}));
  manager.addPass(createBufferizePass());
  manager.addPass(createScheduleDevicePass({/*merge=*/tuned}));
  manager.addPass(createCSEPass());
  manager.addPass(createInsertPollsPass());
  manager.addNestedPass<gpu::GPUModuleOp>(createLowerNestsPass());
  if (tuned)
    manager.addPass(createNarrowIndicesPass());
}

void autodiff::buildNVPTXPipeline(OpPassManager &manager,
                                  const NVPTXPipelineOptions &options) {
  bool tuned = options.tuned, isEmulated = options.format == "llvm",
       isNative = options.backend == Backend::Native;
  manager.addPass(createSetTargetPass({"nvptx64-nvidia-cuda"}));
  if (isNative)
    addKernels(manager, options.entries, tuned);
  else
    addUpstreamGPULowering(manager, options.entries, tuned);

  ExpandMathPassOptions math;
  math.prefix = isEmulated ? "" : kLibdevicePrefix;
  GpuModuleToBinaryPassOptions binary;
  binary.toolkitPath = isEmulated ? "" : findToolkit(options.spareToolkit);
  binary.compilationTarget = options.format;
  OpPassManager &kernels = manager.nest<gpu::GPUModuleOp>();
  kernels.addPass(createConvertComplexToStandardPass());
  kernels.addPass(isEmulated ? createExpandUnusualFloatsPass()
                             : createCheckDeviceTypesPass());
  kernels.addPass(createExpandMathPass(math));
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(createLowerToNVVMPass());
  // LLVM would load speculatively, which the emulator cannot tell from a race.
  kernels.addPass(std::make_unique<AttachTarget>(
      options.chip, isEmulated ? 0 : 2, !binary.toolkitPath.empty()));
  manager.addPass(binary.toolkitPath.empty()
                      ? std::make_unique<SerializeKernels>(binary)
                      : createGpuModuleToBinaryPass(binary));
  manager.addPass(createSetTargetPass({options.triple, /*cpu=*/"generic"}));
  if (isNative)
    addLoweringOfHostCode(manager, tuned, /*vectorizes=*/false);
  else
    addUpstreamHostLowering(manager);
}
