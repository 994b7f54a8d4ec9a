//===- Tool.cpp - What the command-line tools share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tool.h"

#include "autodiff/Execution/Compiler.h"
#include "autodiff/Execution/SourceModule.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/Statistic.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Debug.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/WithColor.h"

#include <csignal>
#include <sys/resource.h>
#include <unistd.h>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::MemoryBuffer;

/// Deep recursion, in programs and in their gradients, needs more than the
/// usual 8 MiB.
static constexpr rlim_t stackBytes = 256 << 20;

// Signal handlers can only read global state.
static const char *volatile currentActivity = "starting";
static uintptr_t stackTop;

void autodiff::setToolActivity(const char *activity) {
  currentActivity = activity;
}

LogicalResult autodiff::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return failure();
}

std::unique_ptr<MemoryBuffer> autodiff::readSource(StringRef path) {
  auto refuse = [&](const Twine &why) {
    std::ignore = reportError("cannot read '" + path + "': " + why);
    return nullptr;
  };
  auto file = MemoryBuffer::getFileOrSTDIN(path);
  if (!file)
    return refuse(file.getError().message());
  auto decoded = decodeSource(std::move(*file));
  if (!decoded)
    return refuse(llvm::toString(decoded.takeError()));
  return std::move(*decoded);
}

/// Safe in a signal handler.
static void writeFatalError(StringRef cause, StringRef advice = {}) {
  for (StringRef part : {StringRef("error: "), cause, StringRef(" while "),
                         StringRef(currentActivity), advice, StringRef("\n")})
    std::ignore = write(STDERR_FILENO, part.data(), part.size());
  llvm::sys::RunInterruptHandlers();
}

[[noreturn]] static void exitOnFatalError(void *, const char *cause, bool) {
  writeFatalError(cause);
  _exit(EXIT_FAILURE);
}

[[noreturn]] static void exitOnFault(int signal, siginfo_t *info, void *) {
  uintptr_t depth = stackTop - reinterpret_cast<uintptr_t>(info->si_addr);
  if (signal == SIGSEGV && depth < 2 * stackBytes) {
    writeFatalError("the stack overflowed", "; is there endless recursion?");
  } else if (signal == SIGILL) {
    writeFatalError("illegal instruction", "; is --cpu newer than this one?");
  } else if (signal == SIGFPE) {
    writeFatalError("an integer division overflowed or was by zero");
  } else {
    writeFatalError("crashed");
    llvm::sys::PrintStackTrace(llvm::errs());
  }
  _exit(EXIT_FAILURE);
}

static void installHandlers() {
  // LLVM installs its own handlers on first use. Ours must come after them.
  llvm::sys::AddSignalHandler([](void *) {}, nullptr);
  static char handlerStack[1 << 18];
  stack_t stack{};
  stack.ss_sp = handlerStack;
  stack.ss_size = sizeof(handlerStack);
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_sigaction = exitOnFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (int fault : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP})
    sigaction(fault, &action, nullptr);
  // These then show as failed writes.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  llvm::install_fatal_error_handler(exitOnFatalError);
  llvm::install_bad_alloc_error_handler([](void *, const char *, bool) {
    exitOnFatalError(nullptr, "out of memory", false);
  });
  llvm::install_out_of_memory_new_handler();
}

static void growStack() {
  stackTop = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  rlimit limit{};
  if (getrlimit(RLIMIT_STACK, &limit) != 0)
    return;
  limit.rlim_cur = std::min(stackBytes, limit.rlim_max);
  setrlimit(RLIMIT_STACK, &limit);
}

int autodiff::runTool(int argc, char **argv, StringRef overview,
                      function_ref<LogicalResult()> body) {
  installHandlers();
  growStack();
  llvm::cl::SetVersionPrinter([](raw_ostream &os) {
    os << "autodiff " << getVersion()
       << ", with LLVM " LLVM_VERSION_STRING "\n";
  });

  // A build of LLVM without assertions lacks this option, but has what it sets.
  std::optional<llvm::cl::list<std::string>> debugTypes;
  if (!llvm::cl::getRegisteredOptions().contains("debug-only"))
    debugTypes.emplace("debug-only", llvm::cl::CommaSeparated, llvm::cl::Hidden,
                       llvm::cl::value_desc("PASS"),
                       llvm::cl::desc("Explain the choices of these passes"));

  // An option with a bad value prints to standard error by itself, after the
  // program's name and a colon. This name makes that line an error's.
  SmallVector<const char *> arguments(argv, argv + argc);
  std::string name = llvm::sys::path::filename(argv[0]).str();
  bool wantsHelp = llvm::any_of(arguments, [](StringRef argument) {
    return argument == "-h" || argument.ltrim('-').starts_with("help");
  });
  arguments.front() = wantsHelp ? name.c_str() : "error";
  std::string complaint;
  llvm::raw_string_ostream complaints(complaint);
  if (!llvm::cl::ParseCommandLineOptions(argc, arguments.data(), overview,
                                         &complaints)) {
    // LLVM also puts the name in its advice.
    for (StringRef rest = complaint; !rest.empty();) {
      auto [before, after] = rest.split("error --help");
      llvm::errs() << before << (after.empty() ? "" : name + " --help");
      rest = after;
    }
    return EXIT_FAILURE;
  }

  if (debugTypes && !debugTypes->empty()) {
    auto names = llvm::map_to_vector(
        *debugTypes, [](const std::string &type) { return type.c_str(); });
    llvm::setCurrentDebugTypes(names.data(), names.size());
    llvm::DebugFlag = true;
  }

  LogicalResult result = body();
  // Such a build also collects `--stats`, but does not print them.
  if (debugTypes && llvm::AreStatisticsEnabled()) {
    llvm::PrintStatistics(llvm::errs());
    llvm::ResetStatistics();
  }
  llvm::outs().flush();
  if (std::error_code code = llvm::outs().error(); code && succeeded(result))
    result = reportError("cannot write to standard output: " + code.message());
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return succeeded(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}
