//===- Array.cpp - Dense arrays on the host -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Array.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/MathExtras.h"

#include <charconv>
#include <cmath>
#include <cstdlib>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Expected;

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

bool autodiff::isInteger(AutodiffElementType type) {
  return type <= AutodiffI64;
}

bool autodiff::isComplex(AutodiffElementType type) {
  return type == AutodiffComplexF32 || type == AutodiffComplexF64;
}

StringRef autodiff::getName(AutodiffElementType type) {
  static constexpr const char *names[] = {
      "i1",   "i8",  "i16", "i32",          "i64",         "f16",
      "bf16", "f32", "f64", "complex<f32>", "complex<f64>"};
  return names[type];
}

/// Returns the semantics of `type`, which is f16 or bf16.
static const llvm::fltSemantics &getSemantics(AutodiffElementType type) {
  return type == AutodiffF16 ? APFloat::IEEEhalf() : APFloat::BFloat();
}

static APFloat roundToHalf(double value, AutodiffElementType type) {
  APFloat rounded(value);
  bool inexact = false;
  rounded.convert(getSemantics(type), APFloat::rmNearestTiesToEven, &inexact);
  return rounded;
}

template <typename T, typename... Format>
static std::string toChars(T value, Format... format) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value, format...).ptr};
}

static std::string formatReal(long double value, AutodiffElementType type) {
  if (std::isnan(value))
    return "nan";
  if (isInteger(type))
    return toChars(static_cast<int64_t>(value));
  if (type == AutodiffF32 || type == AutodiffComplexF32)
    return toChars(static_cast<float>(value));
  auto wide = static_cast<double>(value);
  if (type == AutodiffF16 || type == AutodiffBF16) {
    for (int digits = 1; digits <= 5; ++digits) {
      std::string text = toChars(wide, std::chars_format::general, digits);
      double brief = 0;
      std::from_chars(text.data(), text.data() + text.size(), brief);
      if (roundToHalf(brief, type).convertToDouble() == wide)
        return toChars(brief);
    }
  }
  return toChars(wide);
}

std::string autodiff::formatNumber(Number value, AutodiffElementType type) {
  if (type == AutodiffI1)
    return value.real() != 0 ? "true" : "false";
  std::string real = formatReal(value.real(), type);
  if (!isComplex(type))
    return real;
  std::string imaginary = formatReal(value.imag(), type);
  return real + (imaginary.front() == '-' ? "" : "+") + imaginary + "j";
}

/// Calls `visit` with a reference to an element that C++ has a type for.
template <typename Visitor>
static auto visitElement(const AutodiffTensor &tensor, int64_t position,
                         Visitor visit) {
  switch (tensor.elementType) {
  case AutodiffI1:
  case AutodiffI8:
    return visit(static_cast<int8_t *>(tensor.data)[position]);
  case AutodiffI16:
    return visit(static_cast<int16_t *>(tensor.data)[position]);
  case AutodiffI32:
    return visit(static_cast<int32_t *>(tensor.data)[position]);
  case AutodiffI64:
    return visit(static_cast<int64_t *>(tensor.data)[position]);
  case AutodiffF32:
    return visit(static_cast<float *>(tensor.data)[position]);
  case AutodiffF64:
    return visit(static_cast<double *>(tensor.data)[position]);
  case AutodiffComplexF32:
    return visit(static_cast<std::complex<float> *>(tensor.data)[position]);
  case AutodiffComplexF64:
    return visit(static_cast<std::complex<double> *>(tensor.data)[position]);
  }
  llvm_unreachable("a 16-bit float has no C++ type");
}

Number Array::get(int64_t position) const {
  AutodiffElementType type = getElementType();
  if (type == AutodiffF16 || type == AutodiffBF16) {
    APInt bits(16, static_cast<uint16_t *>(tensor.data)[position]);
    return APFloat(getSemantics(type), bits).convertToDouble();
  }
  return visitElement(tensor, position,
                      [](auto element) { return Number(element); });
}

void Array::set(int64_t position, Number value) {
  AutodiffElementType type = getElementType();
  if (type == AutodiffF16 || type == AutodiffBF16) {
    static_cast<uint16_t *>(tensor.data)[position] =
        roundToHalf(value.real(), type).bitcastToAPInt().getZExtValue();
    return;
  }
  visitElement(tensor, position, [&]<typename T>(T &element) {
    if constexpr (std::is_arithmetic_v<T>)
      element = static_cast<T>(value.real());
    else
      element = T(value);
  });
}

llvm::Error Array::convertAndSet(int64_t position, Number value) {
  AutodiffElementType type = getElementType();
  long double real = value.real();
  auto refuse = [&](StringRef why) {
    std::string text = formatNumber(
        value, value.imag() != 0 ? AutodiffComplexF64 : AutodiffF64);
    if (tensor.rank != 0)
      text += " at " + formatPosition(position);
    return makeError("the value {0} {1} {2}", text, why, getName(type));
  };
  if (!isComplex(type) && value.imag() != 0)
    return refuse("would lose its imaginary part as");
  if (isInteger(type)) {
    if (std::trunc(real) != real)
      return refuse("is not a whole number, as needed for");
    int64_t bits = 8 * autodiffElementSize(type);
    bool isFlag = type == AutodiffI1;
    if (real < (isFlag ? 0 : llvm::minIntN(bits)) ||
        real > (isFlag ? 1 : llvm::maxIntN(bits)))
      return refuse("is out of the range of");
  }
  set(position, value);
  Number stored = get(position);
  if (std::isinf(stored.real()) != std::isinf(real) ||
      std::isinf(stored.imag()) != std::isinf(value.imag()))
    return refuse("is out of the range of");
  return llvm::Error::success();
}

//===----------------------------------------------------------------------===//
// Shape and memory
//===----------------------------------------------------------------------===//

bool ArrayType::admits(ArrayRef<int64_t> extents) const {
  return llvm::all_of_zip(shape, extents, [](int64_t declared, int64_t actual) {
    return declared < 0 || declared == actual;
  });
}

std::string ArrayType::str() const {
  if (shape.empty())
    return getName(elementType).str();
  std::string text = "tensor<";
  for (int64_t extent : shape)
    text += (extent < 0 ? "?" : std::to_string(extent)) + "x";
  return text + getName(elementType).str() + ">";
}

Expected<Array> Array::allocate(AutodiffElementType elementType,
                                ArrayRef<int64_t> shape) {
  if (shape.size() > AUTODIFF_MAX_RANK)
    return makeError("rank {0} is above the limit of {1}", shape.size(),
                     AUTODIFF_MAX_RANK);
  constexpr uint64_t alignment = 64;
  uint64_t bytes = autodiffElementSize(elementType);
  for (uint64_t extent : shape)
    bytes = llvm::SaturatingMultiply(bytes, extent);

  AutodiffTensor tensor{};
  if (bytes <= INT64_MAX)
    tensor.data =
        std::aligned_alloc(alignment, llvm::alignTo(bytes + 1, alignment));
  if (!tensor.data)
    return makeError("out of memory for a {0}",
                     ArrayType{elementType, llvm::to_vector(shape)}.str());
  tensor.elementType = elementType;
  tensor.rank = shape.size();
  llvm::copy(shape, tensor.shape);
  return Array(tensor, std::shared_ptr<void>(tensor.data, std::free));
}

Expected<Array> Array::clone() const {
  Expected<Array> copy = allocate(getElementType(), getShape());
  if (copy)
    llvm::copy(getBytes(), copy->getBytes().begin());
  return copy;
}

int64_t Array::size() const {
  // The other extents of an empty array may have a product that overflows.
  return llvm::is_contained(getShape(), 0) ? 0 : llvm::product_of(getShape());
}

MutableArrayRef<char> Array::getBytes() const {
  return {static_cast<char *>(tensor.data),
          size() * autodiffElementSize(getElementType())};
}

//===----------------------------------------------------------------------===//
// Printing
//===----------------------------------------------------------------------===//

std::string Array::formatPosition(int64_t position) const {
  SmallVector<std::string> indices;
  for (int64_t extent : llvm::reverse(getShape())) {
    indices.push_back(std::to_string(position % extent));
    position /= extent;
  }
  return "[" + llvm::join(llvm::reverse(indices), ", ") + "]";
}

/// Prints the subarray that is selected by fixing the first `axis` indices.
/// `prefix` is the row-major position of those indices.
static void printPart(const Array &array, size_t axis, int64_t prefix,
                      raw_ostream &os, function_ref<void(int64_t)> element) {
  constexpr int64_t mostElements = 1000, shownAtEdge = 3;
  ArrayRef<int64_t> shape = array.getShape();
  if (axis == shape.size())
    return element(prefix);

  int64_t extent = shape[axis];
  bool abridge = array.size() > mostElements && extent > 2 * shownAtEdge;
  std::string separator = ", ";
  if (axis + 1 < shape.size())
    separator = ",\n" + std::string(axis + 1, ' ');
  os << '[';
  for (int64_t i = 0; i < extent; ++i) {
    if (i > 0)
      os << separator;
    if (abridge && i == shownAtEdge) {
      os << "..." << separator;
      i = extent - shownAtEdge;
    }
    printPart(array, axis + 1, prefix * extent + i, os, element);
  }
  os << ']';
}

void Array::print(raw_ostream &os) const {
  if (size() == 0) {
    os << "[]";
    return;
  }
  auto format = [&](int64_t position) {
    return formatNumber(get(position), getElementType());
  };
  // Rows are printed in columns of one width.
  size_t width = 0;
  if (tensor.rank > 1)
    printPart(*this, 0, 0, llvm::nulls(), [&](int64_t position) {
      width = std::max(width, format(position).size());
    });
  printPart(*this, 0, 0, os, [&](int64_t position) {
    os << llvm::right_justify(format(position), width);
  });
}
