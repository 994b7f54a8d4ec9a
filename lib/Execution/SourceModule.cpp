//===- SourceModule.cpp - A module that was read --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/SourceModule.h"

#include "autodiff/Execution/Compiler.h"
#include "autodiff/Support/Errors.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::autodiff;
using llvm::MemoryBuffer;

/// Rejects text that is nested deeply enough to overflow the stack. MLIR's
/// parser recurses at each bracket, and at each operator of an affine
/// expression.
static llvm::Error checkNesting(StringRef text) {
  constexpr int kMostBrackets = 1000, kMostOperators = 1000;
  int depth = 0, operators = 0;
  auto getLine = [&](StringRef rest) {
    return text.drop_back(rest.size()).count('\n') + 1;
  };
  for (StringRef rest = text; !rest.empty(); rest = rest.substr(1)) {
    if (rest.starts_with("//")) {
      rest = rest.substr(rest.find_first_of("\r\n"));
    } else if (rest.consume_front("\"")) {
      while (!rest.empty() && rest.front() != '"')
        rest = rest.substr(rest.front() == '\\' ? 2 : 1);
    } else if (rest.starts_with("->") || rest.starts_with("<=") ||
               rest.starts_with(">=")) {
      rest = rest.substr(1);
    } else if (llvm::is_contained({')', ']', '}', '>'}, rest.front())) {
      --depth;
    } else if (llvm::is_contained({'(', '[', '{', '<'}, rest.front()) &&
               ++depth > kMostBrackets) {
      return makeError("line {0}: brackets nest deeper than the limit of {1}",
                       getLine(rest), kMostBrackets);
    } else if (llvm::is_contained({',', ':', '='}, rest.front())) {
      operators = 0;
    } else if ((llvm::is_contained({'+', '-', '*'}, rest.front()) ||
                (rest.starts_with("mod") && !rest.starts_with("module")) ||
                rest.starts_with("div")) &&
               ++operators > kMostOperators) {
      return makeError(
          "line {0}: an expression has more operators than the limit of {1}",
          getLine(rest), kMostOperators);
    }
  }
  return llvm::Error::success();
}

static llvm::Expected<std::unique_ptr<MemoryBuffer>>
convertToUTF8(std::unique_ptr<MemoryBuffer> source) {
  StringRef name = source->getBufferIdentifier();
  StringRef text = source->getBuffer();
  if (text.consume_front("\xEF\xBB\xBF"))
    return MemoryBuffer::getMemBufferCopy(text, name);
  ArrayRef<char> bytes(text.data(), text.size());
  if (!llvm::hasUTF16ByteOrderMark(bytes))
    return source;
  std::string utf8;
  if (!llvm::convertUTF16ToUTF8String(bytes, utf8))
    return makeError("it starts as UTF-16, but is not");
  return MemoryBuffer::getMemBufferCopy(utf8, name);
}

llvm::Expected<std::unique_ptr<MemoryBuffer>>
autodiff::decodeSource(std::unique_ptr<MemoryBuffer> source) {
  auto decoded = convertToUTF8(std::move(source));
  if (decoded && !isBytecode(**decoded))
    if (llvm::Error error = checkNesting((*decoded)->getBuffer()))
      return error;
  return decoded;
}

SourceModule::SourceModule(std::unique_ptr<MemoryBuffer> source,
                           raw_ostream &diagnostics)
    : sources(std::make_shared<llvm::SourceMgr>()),
      context(MLIRContext::Threading::DISABLED),
      located(*sources, &context, diagnostics) {
  bool isBinary = isBytecode(*source);
  sources->AddNewSourceBuffer(std::move(source), SMLoc());
  DialectRegistry registry;
  registerForCompilation(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [this, &diagnostics](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error) {
          heldBack.push_back(std::move(diagnostic));
          return success();
        }
        if (!isa<UnknownLoc>(diagnostic.getLocation()))
          return failure();
        llvm::WithColor::error(diagnostics) << diagnostic << "\n";
        return success();
      });

  module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module && isBinary)
    llvm::WithColor::note(diagnostics)
        << "MLIR 22 may not read the bytecode of a later MLIR, but mostly "
           "reads its text\n";
}

SourceModule::~SourceModule() {
  // The copies of an op share its location, so report each location once.
  DenseSet<Location> seen;
  for (Diagnostic &diagnostic : heldBack)
    if (seen.insert(diagnostic.getLocation()).second)
      located.emitDiagnostic(diagnostic.getLocation(), diagnostic.str(),
                             diagnostic.getSeverity());
}
