//===- Executable.cpp - Compiled code in this process ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Executable.h"

#include "HostSymbols.h"
#include "autodiff/Support/Errors.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h"
#include "llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::Expected;
namespace orc = llvm::orc;

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

char CallError::ID;

Expected<CallContext> autodiff::createCallContext(int32_t threads) {
  if (AutodiffContext *context = autodiffContextCreate(threads))
    return CallContext(context, autodiffContextDestroy);
  return makeError("out of memory for a context of {0} threads", threads);
}

std::string autodiff::findOwnLibrary(StringRef name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void *>(&findOwnLibrary), &self);
  SmallString<128> path(llvm::sys::path::parent_path(self.dli_fname));
  llvm::sys::path::append(path, name);
  return path.str().str();
}

const char *autodiff::getEmulatorPath() {
  static const std::string path = findOwnLibrary("libAutodiffEmulator.so");
  return path.c_str();
}

Expected<std::vector<Array>>
CompiledFunction::call(const CallContext &context,
                       ArrayRef<Array> arguments) const {
  if (arguments.size() != signature.arguments.size())
    return makeError("the function takes {0} arguments, but was given {1}",
                     signature.arguments.size(), arguments.size());
  SmallVector<AutodiffTensor, 8> inputs, outputs(signature.results.size());
  for (const Array &argument : arguments)
    inputs.push_back(argument.getTensor());
  AutodiffStatus status = address(context.get(), inputs.data(), outputs.data());
  if (status != AutodiffSuccess)
    return llvm::make_error<CallError>(status,
                                       autodiffContextError(context.get()));

  std::vector<Array> results;
  results.reserve(outputs.size());
  for (AutodiffTensor output : outputs) {
    auto release = [context, output](void *) mutable {
      autodiffTensorRelease(context.get(), &output);
    };
    results.emplace_back(output, std::shared_ptr<void>(output.data, release));
  }
  return results;
}

//===----------------------------------------------------------------------===//
// Linking
//===----------------------------------------------------------------------===//

/// The symbols that `object` needs and does not define.
static Expected<SmallVector<std::string>>
getImports(llvm::MemoryBufferRef object) {
  auto file = llvm::object::ObjectFile::createObjectFile(object);
  if (!file)
    return file.takeError();
  SmallVector<std::string> imports;
  for (const llvm::object::SymbolRef &symbol : (*file)->symbols()) {
    StringRef name = llvm::cantFail(symbol.getName());
    bool undefined = llvm::cantFail(symbol.getFlags()) &
                     llvm::object::SymbolRef::SF_Undefined;
    // The linker defines the global offset table itself.
    if (undefined && !name.empty() && name != "_GLOBAL_OFFSET_TABLE_")
      imports.push_back(name.str());
  }
  return imports;
}

struct Executable::Linker {
  explicit Linker(std::unique_ptr<orc::ExecutorProcessControl> process)
      : session(std::move(process)), layer(session),
        library(session.createBareJITDylib("autodiff")) {
    session.setErrorReporter(
        [this](Error error) { cause = llvm::toString(std::move(error)); });
  }
  ~Linker() { llvm::consumeError(session.endSession()); }

  HostSymbols host;
  orc::ExecutionSession session;
  orc::ObjectLinkingLayer layer;
  orc::JITDylib &library;
  /// The reason why linking failed, which the error of a lookup does not
  /// include.
  std::string cause;
};

Executable::Executable() = default;
Executable::~Executable() = default;

FailureOr<std::unique_ptr<Executable>>
Executable::load(MLIRContext *context, const ObjectCode &code,
                 ArrayRef<std::string> sharedLibraries) {
  Location nowhere = UnknownLoc::get(context);
  auto report = [&](Error error) {
    return emitError(nowhere) << llvm::toString(std::move(error));
  };

  auto process = orc::SelfExecutorProcessControl::Create();
  if (!process)
    return report(process.takeError());
  std::unique_ptr<Executable> executable(new Executable());
  executable->linker = std::make_unique<Linker>(std::move(*process));
  Linker &linker = *executable->linker;
  for (const std::string &path : sharedLibraries)
    if (Error error = linker.host.addLibrary(path))
      return report(std::move(error));

  auto object = llvm::MemoryBuffer::getMemBufferCopy(
      StringRef(code.bytes.data(), code.bytes.size()));
  Expected<SmallVector<std::string>> imports = getImports(*object);
  if (!imports)
    return report(imports.takeError());
  orc::SymbolMap resolved;
  for (const std::string &name : *imports) {
    void *address = linker.host.find(name);
    LocationAttr declared = code.declarations.lookup(name);
    if (!address)
      return emitError(declared ? Location(declared) : nowhere)
             << "the external function @" << name
             << " is in neither the C library nor a shared library that was "
                "given";
    resolved[linker.session.intern(name)] = {
        orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
  }
  if (!resolved.empty())
    llvm::cantFail(
        linker.library.define(orc::absoluteSymbols(std::move(resolved))));
  if (Error error = linker.layer.add(linker.library, std::move(object)))
    return report(std::move(error));

  for (const auto &[name, signature] : code.entries) {
    auto symbol =
        linker.session.lookup({&linker.library}, "autodiff_" + name.str());
    if (!symbol)
      return report(symbol.takeError()) << " " << linker.cause;
    executable->entries[name] = {symbol->toPtr<AutodiffFunction>(), signature};
  }
  return executable;
}
