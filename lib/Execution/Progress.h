//===- Progress.h - The progress of a long compile --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EXECUTION_PROGRESS_H
#define AUTODIFF_LIB_EXECUTION_PROGRESS_H

#include "mlir/IR/Diagnostics.h"

#include <condition_variable>
#include <mutex>
#include <pthread.h>

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::autodiff {

/// Once it has lived for two seconds, this keeps a line on standard error that
/// says what the compiler is doing. It erases the line when it ends.
class Progress {
public:
  /// Shows nothing unless `isWanted` and standard error is a terminal.
  Progress(MLIRContext *context, bool isWanted);
  ~Progress() { stop(); }

  /// Makes each pass of `manager` a stage.
  void follow(PassManager &manager);
  /// `name` must outlive this.
  void beginStage(StringRef name);
  /// Erases the line, and shows no more.
  void stop();

private:
  void draw();

  std::mutex mutex;
  std::condition_variable wakeUp;
  /// The mutex guards these three.
  StringRef stage = "starting";
  unsigned numStages = 0;
  bool isStopped = false;

  std::optional<pthread_t> drawer;
  /// An error ends the line, since its message needs the room.
  std::optional<ScopedDiagnosticHandler> onError;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_EXECUTION_PROGRESS_H
