//===- autodiff-compile.cpp - Compiles ahead of time ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compilation.h"
#include "Header.h"
#include "Tool.h"
#include "autodiff/Execution/Executable.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace mlir::autodiff;
namespace cl = llvm::cl;
namespace fs = llvm::sys::fs;

static constexpr llvm::StringLiteral overview =
    "Compiles functions of an MLIR module to code that needs neither LLVM nor "
    "MLIR.\n";

/// Two libraries in one process each keep their own runtime.
static constexpr llvm::StringLiteral exports =
    "{ global: autodiff_*; autodiffContext*; autodiffTensor*; "
    "autodiffAbiVersion; autodiffCallInto; autodiffElementSize; local: *; };\n";

namespace {
enum class Output : uint8_t { Shared, Object, LLVM, PTX, Cubin };

struct Options {
  cl::OptionCategory category{"Options"};
  cl::cat cat{category};
  cl::opt<std::string> file{cl::Positional, cl::desc("FILE"), cat};
  cl::opt<std::string> output{"o", cl::value_desc("OUT"),
                              cl::desc("The file to write"), cat};
  cl::list<std::string> entries{
      "entry", cl::CommaSeparated, cl::value_desc("A,B"), cat,
      cl::desc(
          "The functions to export (default: main, or the only public one)")};
  RequestFlags request{category};
  cl::opt<Output> emit{
      "emit", cl::desc("What to write"), cl::init(Output::Shared), cat,
      cl::values(
          clEnumValN(Output::Shared, "shared",
                     "A library with its runtime, and a header (default)"),
          clEnumValN(Output::Object, "object",
                     "An object file for libAutodiffRuntime.a, and a header"),
          clEnumValN(Output::LLVM, "llvm", "The host's LLVM IR"),
          clEnumValN(Output::PTX, "ptx", "The GPU's kernels as PTX"),
          clEnumValN(Output::Cubin, "cubin",
                     "The GPU's kernels, assembled for --chip"))};
  CompileFlags compile{category};
  cl::opt<std::string> triple{
      "triple", cl::value_desc("TRIPLE"), cat,
      cl::desc("The machine to compile for, such as aarch64-linux-gnu "
               "(default: this one)")};

  bool emitsKernels() const {
    return emit == Output::PTX || emit == Output::Cubin;
  }
  /// Empty if there is to be none.
  std::string getHeaderPath() const;
  LogicalResult validate() const;
};
} // namespace

std::string Options::getHeaderPath() const {
  SmallString<128> path(output);
  llvm::sys::path::replace_extension(path, "h");
  return emit == Output::Shared || emit == Output::Object ? path.str().str()
                                                          : "";
}

LogicalResult Options::validate() const {
  if (file.empty())
    return reportError("no file to compile; try 'autodiff-compile --help'");
  if (output.empty())
    return reportError("no output file; name one with -o");
  if (failed(request.validate()))
    return failure();
  if (emitsKernels() && compile.target.getNumOccurrences() &&
      compile.target != Target::CUDA)
    return reportError("--emit=ptx and --emit=cubin need --target=cuda");
  std::string header = getHeaderPath();
  if (header == output || (output == "-" && !header.empty()))
    return reportError(
        "'" + output +
        "' leaves no name for the header; use one that ends in .so or .o");
  for (const std::string &path : {output.getValue(), header}) {
    if (fs::is_directory(path))
      return reportError("cannot write '" + path + "': it is a directory");
    if (fs::equivalent(path, file))
      return reportError("writing '" + path + "' would replace the source");
  }
  return success();
}

/// Writes each (path, contents). None is replaced until all are whole.
static LogicalResult
writeFiles(ArrayRef<std::pair<std::string, StringRef>> files) {
  SmallVector<fs::TempFile> drafts;
  llvm::scope_exit discard([&] {
    for (fs::TempFile &draft : drafts)
      llvm::consumeError(draft.discard());
  });
  auto report = [](StringRef path, const Twine &why) {
    return reportError("cannot write '" + path + "': " + why);
  };
  for (const auto &[path, contents] : files) {
    llvm::Expected<fs::TempFile> draft = fs::TempFile::create(path + ".%%%%%%");
    if (!draft)
      return report(path, llvm::toString(draft.takeError()));
    llvm::raw_fd_ostream os(drafts.emplace_back(std::move(*draft)).FD,
                            /*shouldClose=*/false);
    (os << contents).flush();
    if (std::error_code error = os.error()) {
      os.clear_error();
      return report(path, error.message());
    }
  }
  for (auto [draft, file] : llvm::zip_equal(drafts, files))
    if (llvm::Error error = draft.keep(file.first))
      return report(file.first, llvm::toString(std::move(error)));
  return success();
}

/// Links `object` and the runtime into a shared library, and gives its bytes.
static FailureOr<std::string> linkLibrary(StringRef object,
                                          const CompileOptions &options) {
  setToolActivity("linking");
  std::string runtime = findOwnLibrary("libAutodiffRuntime.a");
  SmallVector<std::string> compilers = {"cc", "clang", "clang-22"};
  if (options.isCross()) {
    // Debian's name for the architecture's folders and tools.
    std::string prefix =
        llvm::Triple::getArchTypeName(llvm::Triple(options.triple).getArch())
            .str() +
        "-linux-gnu";
    runtime = findOwnLibrary(prefix + "/libAutodiffRuntime.a");
    compilers = {prefix + "-gcc"};
  }
  if (!fs::exists(runtime))
    return reportError("a shared library needs the runtime '" + runtime +
                       "', which this installation lacks; see 'Another "
                       "machine' in docs/embedding.md");
  const char *chosen = std::getenv("CC");
  llvm::ErrorOr<std::string> compiler = std::errc::no_such_file_or_directory;
  if (chosen && *chosen)
    compiler = llvm::sys::findProgramByName(chosen);
  for (const std::string &name : compilers)
    if (!compiler)
      compiler = llvm::sys::findProgramByName(name);
  if (!compiler)
    return reportError(
        "a shared library needs a C compiler to link it; install " +
        compilers.front() + ", set CC, or use --emit=object");

  SmallString<128> folder;
  if (std::error_code error = fs::createUniqueDirectory("autodiff", folder))
    return reportError("cannot make a temporary folder: " + error.message());
  llvm::scope_exit remove(
      [&] { std::ignore = fs::remove_directories(folder); });
  auto inFolder = [&](StringRef name) { return (folder + "/" + name).str(); };
  std::string input = inFolder("code.o"), script = inFolder("exports"),
              output = inFolder("code.so"), log = inFolder("log");
  if (failed(writeFiles({{input, object}, {script, exports}})))
    return failure();
  int status = llvm::sys::ExecuteAndWait(
      *compiler,
      {*compiler, "-shared", "-o", output, input, runtime, "-pthread", "-lm",
       "-ldl",
       "-Wl,-z,nodelete,--gc-sections,--strip-debug,--undefined="
       "autodiffContextCreate,--undefined=autodiffCallInto",
       "-Xlinker", "--version-script=" + script},
      /*Env=*/std::nullopt, /*Redirects=*/{std::nullopt, log, log});
  auto contents = llvm::MemoryBuffer::getFile(status == 0 ? output : log);
  if (status != 0 || !contents)
    return reportError("linking with " + *compiler + " failed\n" +
                       (contents ? (*contents)->getBuffer() : ""));
  return (*contents)->getBuffer().str();
}

static FailureOr<SmallVector<std::string>> chooseEntries(const Options &options,
                                                         ModuleOp module) {
  SetVector<StringRef> given(options.entries.begin(), options.entries.end());
  if (given.empty())
    given.insert("");
  // Differentiating one drops the private functions that nothing calls.
  SmallVector<std::string> entries;
  for (StringRef name : given) {
    FailureOr<func::FuncOp> entry = findEntry(module, name);
    if (failed(entry))
      return failure();
    if (!llvm::all_of(entry->getName(), [](char letter) {
          return llvm::isAlnum(letter) || letter == '_';
        }))
      return entry->emitError()
             << "C cannot name a function after @" << entry->getName()
             << "; use letters, digits and '_'";
    entry->setPublic();
    entries.push_back(entry->getName().str());
  }
  for (std::string &name : MutableArrayRef(entries).take_front(
           options.request.isGiven() ? entries.size() : 0)) {
    FailureOr<func::FuncOp> derivative =
        addEntryRequest(*findEntry(module, name), options.request.get());
    if (failed(derivative))
      return failure();
    name = derivative->getName();
  }
  return entries;
}

static LogicalResult run(const Options &options, ModuleOp module) {
  setToolActivity("compiling");
  FailureOr<SmallVector<std::string>> entries = chooseEntries(options, module);
  if (failed(entries))
    return failure();
  std::string text;
  llvm::raw_string_ostream ir(text);
  CompileOptions how = options.compile.get();
  how.target = options.emitsKernels() ? Target::CUDA : how.target;
  how.triple = options.triple;
  how.cubin = options.emit == Output::Cubin;
  how.llvmIR = options.emit == Output::LLVM ? &ir : nullptr;
  FailureOr<ObjectCode> code = compile(module, *entries, how);
  if (failed(code))
    return failure();

  StringRef object(code->bytes.data(), code->bytes.size());
  FailureOr<std::string> contents =
      options.emitsKernels() ? code->kernels : text;
  if (options.emit == Output::Object)
    contents = object.str();
  else if (options.emit == Output::Shared)
    contents = linkLibrary(object, how);
  if (failed(contents))
    return failure();

  setToolActivity("writing the output");
  if (options.output == "-") {
    llvm::outs() << *contents;
    return success();
  }
  if (options.getHeaderPath().empty())
    return writeFiles({{options.output, *contents}});
  return writeFiles(
      {{options.output, *contents},
       {options.getHeaderPath(), buildHeader(*code, *entries, how)}});
}

int main(int argc, char **argv) {
  Options options;
  cl::HideUnrelatedOptions(options.category);
  return runTool(argc, argv, overview, [&] {
    if (failed(options.validate()))
      return failure();
    return withModule(options.file, [&](ModuleOp module, double) {
      return run(options, module);
    });
  });
}
