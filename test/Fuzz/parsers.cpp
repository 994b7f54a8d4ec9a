//===- parsers.cpp - What libFuzzer feeds ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// $PARSER names the one to try: npy, npz, members, mtx, literal or ops.
//
//===----------------------------------------------------------------------===//

#include "../../lib/IO/Zip.h"
#include "autodiff/Execution/SourceModule.h"
#include "autodiff/IO/ArrayIO.h"
#include "autodiff/IR/Dialect.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::autodiff;

/// What is read must come back unchanged from the file that it is saved in.
static void useArray(llvm::Expected<Array> array) {
  if (!array)
    return llvm::consumeError(array.takeError());
  auto save = [](const Array &array) {
    std::string bytes;
    llvm::raw_string_ostream os(bytes);
    writeNpy(array, os);
    return bytes;
  };
  array->print(llvm::nulls());
  std::string saved = save(*array);
  if (saved != save(llvm::cantFail(readNpy(saved, array->getElementType()))))
    llvm::report_fatal_error("an array changed in its file");
}

static void useEntries(llvm::Expected<Entries> entries) {
  if (!entries)
    return llvm::consumeError(entries.takeError());
  // A file may well describe a matrix that is too large for the fuzzer.
  bool isSmall =
      entries->shape.size() <= 2 &&
      llvm::all_of(entries->shape, [](int64_t n) { return n < 200; });
  ArrayType type{entries->values.getElementType(), entries->shape};
  for (Parameter::Kind kind :
       {Parameter::Coo, Parameter::Csr, Parameter::Dense})
    if (kind == Parameter::Coo || (isSmall && type.shape.size() == 2))
      llvm::consumeError(
          entries->toParts({type, kind, std::ssize(type.shape)}).takeError());
}

/// Checksums would stop nearly every change to a whole archive, so this makes
/// one from names and contents that `|||` separates.
static std::string pack(StringRef contents) {
  std::vector<std::pair<std::string, std::string>> members;
  for (StringRef member : llvm::split(contents, "|||"))
    members.emplace_back(member.split('=').first, member.split('=').second);
  std::string archive;
  llvm::raw_string_ostream os(archive);
  llvm::cantFail(writeZip(members, os));
  return archive;
}

/// A context takes far longer to make than an op takes to parse, but keeps
/// every type that it has seen. So each serves a thousand inputs.
static MLIRContext &getContext() {
  static std::optional<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 1000 == 0)
    context.emplace(MLIRContext::Threading::DISABLED)
        .loadDialect<AutodiffDialect, func::FuncDialect,
                     sparse_tensor::SparseTensorDialect>();
  return *context;
}

static void parseOps(StringRef contents) {
  auto text = decodeSource(llvm::MemoryBuffer::getMemBufferCopy(contents));
  if (!text || isBytecode(**text))
    return llvm::consumeError(text.takeError());
  MLIRContext &context = getContext();
  ScopedDiagnosticHandler quiet(&context, [](Diagnostic &) {});
  if (auto module = parseSourceString<ModuleOp>((*text)->getBuffer(), &context))
    module->print(llvm::nulls());
}

// NOLINTNEXTLINE(readability-identifier-naming,misc-use-internal-linkage)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const StringRef parser = std::getenv("PARSER");
  StringRef contents(data, size);
  auto type = AutodiffElementType(size % (AutodiffComplexF64 + 1));
  if (parser == "npy")
    useArray(readNpy(contents, type));
  else if (parser == "literal")
    useArray(parseLiteral(contents, type));
  else if (parser == "npz")
    useEntries(readNpz(contents, type));
  else if (parser == "members")
    useEntries(readNpz(pack(contents), type));
  else if (parser == "mtx")
    useEntries(readMatrixMarket(contents, type));
  else
    parseOps(contents);
  return 0;
}
