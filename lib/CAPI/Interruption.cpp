//===- Interruption.cpp - Calls that Ctrl-C stops -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff-c/Execution.h"

#include <atomic>
#include <csignal>
#include <pthread.h>

// A signal handler can only read global state.
static std::atomic<AutodiffContext *> interruptible;
static struct sigaction hostAction;

static void interruptAndPassOn(int signal, siginfo_t *info, void *state) {
  if (AutodiffContext *context = interruptible)
    autodiffContextInterrupt(context);
  if (hostAction.sa_flags & SA_SIGINFO)
    hostAction.sa_sigaction(signal, info, state);
  else
    hostAction.sa_handler(signal);
}

/// Restores the host's handler in forked children. A child that another thread
/// forks during a call would otherwise keep this file's handler, and its own
/// calls would mistake that for the host's.
[[gnu::constructor]] static void restoreHandlerInChildren() {
  pthread_atfork(nullptr, nullptr, [] {
    if (interruptible.exchange(nullptr))
      sigaction(SIGINT, &hostAction, nullptr);
  });
}

AutodiffStatus mlirAutodiffCallInterruptibly(AutodiffFunction function,
                                             AutodiffContext *context,
                                             const AutodiffTensor *arguments,
                                             AutodiffTensor *results) {
  if (sigaction(SIGINT, nullptr, &hostAction) != 0 ||
      hostAction.sa_handler == SIG_DFL || hostAction.sa_handler == SIG_IGN)
    return function(context, arguments, results);
  struct sigaction action = hostAction;
  action.sa_flags |= SA_SIGINFO;
  action.sa_sigaction = interruptAndPassOn;
  interruptible = context;
  sigaction(SIGINT, &action, nullptr);
  AutodiffStatus status = function(context, arguments, results);
  sigaction(SIGINT, &hostAction, nullptr);
  interruptible = nullptr;
  return status;
}
