//===- Progress.cpp - The progress of a long compile ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Progress.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Chrono.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <cstdio>

using namespace mlir;
using namespace mlir::autodiff;
using namespace std::chrono_literals;

Progress::Progress(MLIRContext *context, bool isWanted) {
  // This also rules out a terminal that knows no escape codes.
  if (!isWanted || !llvm::sys::Process::StandardErrHasColors())
    return;
  auto run = [](void *self) -> void * {
    static_cast<Progress *>(self)->draw();
    return nullptr;
  };
  // `std::thread` would end the process if it could not start.
  if (pthread_t thread; pthread_create(&thread, nullptr, run, this) == 0)
    drawer = thread;
  onError.emplace(context, [this](Diagnostic &diagnostic) {
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error)
      stop();
    return failure();
  });
}

void Progress::draw() {
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  auto sleep = [&](auto time) {
    return !wakeUp.wait_for(lock, time, [&] { return isStopped; });
  };
  if (!sleep(2s))
    return;
  constexpr const char *eraseLine = "\r\033[K";
  do {
    std::string line =
        llvm::formatv("{0}autodiff: compiling for {1:s}, step {2}: {3}",
                      eraseLine, std::chrono::steady_clock::now() - start,
                      numStages, stage.take_front(35));
    std::fputs(line.c_str(), stderr);
  } while (sleep(200ms));
  std::fputs(eraseLine, stderr);
}

void Progress::stop() {
  std::unique_lock lock(mutex);
  if (std::exchange(isStopped, true) || !drawer)
    return;
  lock.unlock();
  wakeUp.notify_one();
  pthread_join(*drawer, nullptr);
}

void Progress::beginStage(StringRef name) {
  std::scoped_lock lock(mutex);
  numStages += std::exchange(stage, name) != name;
}

namespace {
struct StagePerPass : PassInstrumentation {
  explicit StagePerPass(Progress &progress) : progress(progress) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().empty())
      progress.beginStage(pass->getArgument());
  }

  Progress &progress;
};
} // namespace

void Progress::follow(PassManager &manager) {
  if (drawer)
    manager.addInstrumentation(std::make_unique<StagePerPass>(*this));
}
