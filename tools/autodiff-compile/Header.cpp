//===- Header.cpp - The C header of compiled functions --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Header.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr StringLiteral runtimeText =
#include "RuntimeText.inc"
    ;

static constexpr StringLiteral conventions = R"(
// Each function returns a status, and never ends the process. After a failure,
// autodiffContextError says why. Threads may call at once, each with a context
// of its own.
//
// Arrays are in the host's memory, contiguous and in row-major order. The caller
// owns the arguments, and sets their data, elementType, rank and shape. A `?`
// is any extent. The function sets every field of its results, their extents
// too. They belong to the context until autodiffTensorRelease.
//
// A buffer (a memref) is an array too. One that the function writes is updated
// in place if the call succeeds, and must not overlap another argument. The last
// arguments of a gradient are the shadows, one for each buffer that it is taken
// in. On entry a shadow holds the cotangent of its buffer's final contents, and
// on return the gradient in its first contents.
//
// A sparse tensor is several arrays. CSR is indptr, indices, values and shape,
// and COO is indices (a row for each entry), values and shape. Entries may come
// unsorted or repeated; those of a result are sorted and distinct. A sequence is
// one array, with its items along axis 0.
)";

static void describe(raw_ostream &os, StringRef name,
                     ArrayRef<Parameter> declared, ArrayRef<ArrayType> arrays) {
  size_t position = 0;
  for (const Parameter &parameter : declared) {
    static constexpr StringLiteral roles[] = {"indptr", "indices", "values",
                                              "shape"};
    for (StringRef role : ArrayRef(roles).take_back(parameter.getNumParts())) {
      os << "/// " << name << "[" << position
         << "]: " << arrays[position].str();
      if (parameter.getNumParts() > 1)
        os << ", " << role << " of a sparse " << parameter.type.str();
      if (parameter.isWritten)
        os << ", a buffer that the call overwrites";
      os << "\n";
      ++position;
    }
  }
}

/// Lists the name of each array of the arguments, if any has one.
static void listNames(raw_ostream &os, StringRef entry,
                      ArrayRef<Parameter> declared) {
  if (llvm::all_of(declared, [](const Parameter &parameter) {
        return parameter.name.empty();
      }))
    return;
  os << "static const char *const autodiff_" << entry << "_names[] = {\n";
  for (const Parameter &parameter : declared) {
    for (size_t part = 0; part < parameter.getNumParts(); ++part) {
      os << "    \"";
      for (unsigned char c : parameter.name)
        llvm::isAlnum(c) || StringRef("._-/").contains(c)
            ? os << c
            : os << llvm::format("\\%03o", c);
      os << "\",\n";
    }
  }
  os << "};\n";
}

std::string autodiff::buildHeader(const ObjectCode &code,
                                  ArrayRef<std::string> entries,
                                  const CompileOptions &options) {
  std::string text;
  llvm::raw_string_ostream os(text);
  os << "// Made by autodiff-compile for the processor "
     << options.getProcessorName();
  if (!options.triple.empty())
    os << " of " << options.triple;
  if (options.target != Target::CPU)
    os << " and "
       << (options.target == Target::CUDA ? "a GPU from " + options.chip + " on"
                                          : "the GPU emulator");
  os << ".\n//" << conventions << "\n"
     << runtimeText.substr(runtimeText.find("#ifndef"))
     << "\n#ifdef __cplusplus\nextern \"C\" {\n#endif\n";
  for (const std::string &name : entries) {
    const Signature &signature = code.entries.at(name);
    describe(os << "\n", "arguments", signature.declaredArguments,
             signature.arguments);
    describe(os, "results", signature.declaredResults, signature.results);
    os << "AutodiffStatus autodiff_" << name << "(AutodiffContext *context,\n"
       << "    const AutodiffTensor *arguments, AutodiffTensor *results);\n";
    listNames(os, name, signature.declaredArguments);
  }
  os << "\n#ifdef __cplusplus\n}\n#endif\n";
  return text;
}
