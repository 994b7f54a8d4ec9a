//===- Executable.h - Compiled code in this process -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_EXECUTABLE_H
#define AUTODIFF_EXECUTION_EXECUTABLE_H

#include "autodiff/Execution/Compiler.h"

namespace mlir::autodiff {

/// A failed call. Its message is a whole diagnostic, with the place.
struct CallError : llvm::ErrorInfo<CallError> {
  CallError(AutodiffStatus status, std::string text)
      : status(status), text(std::move(text)) {}

  void log(raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  AutodiffStatus status;
  std::string text;
  static char ID; // NOLINT(readability-identifier-naming)
};

/// The memory and threads of calls, which live as long as any of their results.
/// One thread at a time may use a context and drop its results.
using CallContext = std::shared_ptr<AutodiffContext>;

/// With no number of threads, calls use the cores that this process may use.
llvm::Expected<CallContext> createCallContext(int32_t threads = 0);

/// The path of a library that was built or installed with this one.
std::string findOwnLibrary(StringRef name);

/// What `autodiffContextSetDriver` takes for `Target::EmulatedCUDA`.
const char *getEmulatorPath();

/// An entry of an `Executable`, which must outlive it.
struct CompiledFunction {
  AutodiffFunction address;
  Signature signature;

  llvm::Expected<std::vector<Array>> call(const CallContext &context,
                                          ArrayRef<Array> arguments) const;
};

/// Object code that is linked into this process. Any thread may call it, and it
/// does not need the `MLIRContext` that it came from.
class Executable {
public:
  /// Functions without a body are looked up in `sharedLibraries`, then in the C
  /// library. Failures are reported as diagnostics.
  static FailureOr<std::unique_ptr<Executable>>
  load(MLIRContext *context, const ObjectCode &code,
       ArrayRef<std::string> sharedLibraries = {});

  ~Executable();

  /// `name` must be among the entries that were compiled.
  const CompiledFunction &getEntry(StringRef name) const {
    return entries.at(name);
  }

private:
  struct Linker;
  Executable();

  std::unique_ptr<Linker> linker;
  llvm::StringMap<CompiledFunction> entries;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_EXECUTABLE_H
