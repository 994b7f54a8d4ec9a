//===- RuntimeCalls.h - Calls to the runtime, in LLVM -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_RUNTIMECALLS_H
#define AUTODIFF_TARGET_HOST_RUNTIMECALLS_H

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::autodiff::kernel {

/// Declares the runtime's functions and makes constants, each once.
class RuntimeCalls {
public:
  explicit RuntimeCalls(ModuleOp module) : module(module) {}

  /// Calls the routine `name`, which must be in the table of `Routines.h`.
  LLVM::CallOp call(ImplicitLocOpBuilder &builder, StringRef name,
                    ValueRange arguments);

  /// The address of a C string.
  Value getString(ImplicitLocOpBuilder &builder, const Twine &text);
  /// The builder's location as `file:line:column`, or a null pointer.
  Value getLocation(ImplicitLocOpBuilder &builder);
  /// The address of a constant array of `i64`.
  Value getArray(ImplicitLocOpBuilder &builder, ArrayRef<int64_t> numbers);

  /// A builder for new functions and globals.
  ImplicitLocOpBuilder atModuleStart(Location loc) {
    return ImplicitLocOpBuilder::atBlockBegin(loc, module.getBody());
  }

  /// For each task, the function that the runtime calls.
  DenseMap<Attribute, LLVM::LLVMFuncOp> taskStarts;
  /// The number by which the runtime remembers each GPU kernel.
  DenseMap<Attribute, int64_t> kernelNumbers;

private:
  Value getGlobal(ImplicitLocOpBuilder &builder, Type type, Attribute value);

  ModuleOp module;
  llvm::StringMap<LLVM::LLVMFuncOp> functions;
  DenseMap<Attribute, LLVM::GlobalOp> globals;
};

Value buildInteger(ImplicitLocOpBuilder &builder, int64_t value,
                   unsigned bits = 64);

/// The descriptor of a row-major buffer with these dynamic extents.
Value buildDescriptor(ImplicitLocOpBuilder &builder,
                      const LLVMTypeConverter &converter, MemRefType type,
                      Value owner, Value data, ValueRange sizes);

/// Converts the ops of `ad_kernel` that are left after the nests. A call that
/// may fail still falls through.
void populateKernelToLLVMPatterns(const LLVMTypeConverter &converter,
                                  RuntimeCalls &runtime,
                                  RewritePatternSet &patterns);

/// Adds the `AutodiffFunction` called `name`, which runs `function`. `type` is
/// that function's type on buffers, which are in device memory if `isOnDevice`.
void buildEntry(const LLVMTypeConverter &converter, RuntimeCalls &runtime,
                StringRef name, LLVM::LLVMFuncOp function, FunctionType type,
                ArrayRef<int64_t> written, bool isOnDevice);

/// Converts all ops of `module`, by the usual patterns and by `patterns`.
LogicalResult convertToLLVM(Operation *module,
                            const LLVMTypeConverter &converter,
                            RuntimeCalls &runtime,
                            RewritePatternSet &&patterns);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_TARGET_HOST_RUNTIMECALLS_H
