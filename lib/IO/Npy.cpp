//===- Npy.cpp - NumPy's array files --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file is a magic string, a version, the length of its header, the header (a
// Python dictionary with the keys descr, fortran_order and shape), and the
// elements.
//
//===----------------------------------------------------------------------===//

#include "autodiff/IO/ArrayIO.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/MathExtras.h"

#include <optional>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::endianness;
using llvm::Expected;
namespace endian = llvm::support::endian;

static constexpr llvm::StringLiteral magic = "\x93NUMPY";

namespace {
/// A NumPy type, such as `<f8`.
struct DType {
  /// One of `biufc`: bool, signed, unsigned, float, complex.
  char kind;
  size_t size;
  endianness order = endianness::native;

  bool operator==(const DType &) const = default;
};

struct Header {
  DType dtype;
  bool fortranOrder;
  SmallVector<int64_t> shape;
};

/// Parses the small subset of Python literals that a header uses.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  Expected<Header> parse();

private:
  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }
  std::optional<StringRef> parseString();
  std::optional<bool> parseBool();
  std::optional<SmallVector<int64_t>> parseShape();

  StringRef text;
};
} // namespace

/// The NumPy type that is laid out as `type` is, if there is one.
static std::optional<DType> getDType(AutodiffElementType type) {
  if (type == AutodiffBF16)
    return std::nullopt;
  char kind = type == AutodiffI1 ? 'b'
              : isInteger(type)  ? 'i'
              : isComplex(type)  ? 'c'
                                 : 'f';
  return DType{kind, autodiffElementSize(type)};
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

static Expected<DType> parseDType(StringRef descr) {
  StringRef name = descr.ltrim("<>|=");
  if (name.starts_with("O"))
    return makeError("it holds pickled Python objects, which are never loaded; "
                     "save an array of numbers");
  static constexpr llvm::StringLiteral numeric[] = {
      "b1", "i1", "i2", "i4", "i8",  "u1", "u2",  "u4",
      "u8", "f2", "f4", "f8", "f16", "c8", "c16", "c32"};
  if (!llvm::is_contained(numeric, name))
    return makeError("its dtype '{0}' is not a number", descr);
  DType dtype{name.front(), 0};
  name.drop_front().getAsInteger(10, dtype.size);
  if (dtype.size > 1 && descr.front() == '<')
    dtype.order = endianness::little;
  if (dtype.size > 1 && descr.front() == '>')
    dtype.order = endianness::big;
  return dtype;
}

std::optional<StringRef> HeaderParser::parseString() {
  for (StringRef quote : {"'", "\""}) {
    if (!consume(quote))
      continue;
    StringRef string = text.take_front(text.find(quote));
    text = text.drop_front(string.size());
    // Error messages quote these strings, so they must be printable.
    if (consume(quote) && llvm::all_of(string, llvm::isPrint))
      return string;
    break;
  }
  return std::nullopt;
}

std::optional<bool> HeaderParser::parseBool() {
  if (consume("True"))
    return true;
  if (consume("False"))
    return false;
  return std::nullopt;
}

std::optional<SmallVector<int64_t>> HeaderParser::parseShape() {
  if (!consume("("))
    return std::nullopt;
  SmallVector<int64_t> shape;
  while (!consume(")")) {
    int64_t extent = 0;
    if (text.consumeInteger(10, extent) || extent < 0)
      return std::nullopt;
    shape.push_back(extent);
    consume("L"); // Python 2 marked its long integers.
    if (!consume(",") && !text.starts_with(")"))
      return std::nullopt;
  }
  return shape;
}

Expected<Header> HeaderParser::parse() {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<SmallVector<int64_t>> shape;
  if (!consume("{"))
    return makeError("its header is malformed: it is not a dictionary");
  while (!consume("}")) {
    std::optional<StringRef> key = parseString();
    if (!key || !consume(":"))
      return makeError("its header is malformed: expected a key");
    if (key == "descr" && consume("["))
      return makeError("its dtype is a record with fields, not a number");
    bool valid = (key == "descr" && (descr = parseString())) ||
                 (key == "fortran_order" && (fortranOrder = parseBool())) ||
                 (key == "shape" && (shape = parseShape()));
    if (!valid)
      return makeError("its header is malformed at '{0}'", *key);
    consume(",");
  }
  if (!descr || !fortranOrder || !shape)
    return makeError("its header is malformed: it needs 'descr', "
                     "'fortran_order' and 'shape'");
  Expected<DType> dtype = parseDType(*descr);
  if (!dtype)
    return dtype.takeError();
  return Header{*dtype, *fortranOrder, std::move(*shape)};
}

/// Takes everything but the elements off the front of `contents`.
static Expected<Header> consumeHeader(StringRef &contents) {
  if (contents.empty())
    return makeError("it is empty");
  if (contents.starts_with("PK"))
    return makeError("it is a .npz archive, but a dense argument takes one "
                     "array, as numpy.save writes it");
  if (contents.starts_with("\x80"))
    return makeError("it is a Python pickle, which is never loaded; write it "
                     "with numpy.save");
  if (!magic.starts_with(contents.take_front(magic.size())))
    return makeError("it is not a .npy file; write it with numpy.save");

  auto truncated = [] { return makeError("it is truncated in its header"); };
  if (contents.size() < magic.size() + 2 + sizeof(uint32_t))
    return truncated();
  contents = contents.drop_front(magic.size());
  unsigned version = contents.bytes_begin()[0];
  if (version < 1 || version > 3)
    return makeError("its .npy version is {0}, and only 1 to 3 are known",
                     version);
  contents = contents.drop_front(2);
  size_t length = version == 1 ? endian::read16le(contents.data())
                               : endian::read32le(contents.data());
  contents = contents.drop_front(version == 1 ? 2 : 4);
  if (contents.size() < length)
    return truncated();
  StringRef text = contents.take_front(length);
  contents = contents.drop_front(length);
  return HeaderParser(text).parse();
}

static long double decodeReal(const char *data, char kind, size_t size,
                              endianness order) {
  if (size > sizeof(uint64_t)) {
    // NumPy's widest float is the long double of the machine that wrote it.
    long double value = 0;
    auto *bytes = reinterpret_cast<char *>(&value);
    std::copy_n(data, std::min(size, sizeof(value)), bytes);
    if (order != endianness::native)
      std::reverse(bytes, bytes + sizeof(value));
    return value;
  }
  uint64_t bits = size == 1   ? endian::read<uint8_t>(data, order)
                  : size == 2 ? endian::read<uint16_t>(data, order)
                  : size == 4 ? endian::read<uint32_t>(data, order)
                              : endian::read<uint64_t>(data, order);
  if (kind == 'b')
    return bits != 0;
  if (kind == 'u')
    return bits;
  if (kind == 'i')
    return llvm::SignExtend64(bits, 8 * size);
  if (size == 2)
    return APFloat(APFloat::IEEEhalf(), APInt(16, bits)).convertToDouble();
  if (size == 4)
    return llvm::bit_cast<float>(static_cast<uint32_t>(bits));
  return llvm::bit_cast<double>(bits);
}

static Number decode(const char *data, DType dtype) {
  if (dtype.kind != 'c')
    return decodeReal(data, dtype.kind, dtype.size, dtype.order);
  size_t half = dtype.size / 2;
  return {decodeReal(data, 'f', half, dtype.order),
          decodeReal(data + half, 'f', half, dtype.order)};
}

/// Where column-major order puts the element at a row-major position.
static int64_t toColumnMajor(int64_t position, ArrayRef<int64_t> shape) {
  int64_t result = 0;
  for (int64_t extent : llvm::reverse(shape)) {
    result = result * extent + position % extent;
    position /= extent;
  }
  return result;
}

Expected<Array> autodiff::readNpy(StringRef contents,
                                  AutodiffElementType elementType) {
  Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  const auto &[dtype, fortranOrder, shape] = *header;

  uint64_t bytes = dtype.size;
  for (uint64_t extent : shape)
    bytes = llvm::SaturatingMultiply(bytes, extent);
  if (bytes != contents.size())
    return makeError("it {0}: the shape ({1}) in its header takes {2} bytes, "
                     "but {3} follow",
                     bytes > contents.size() ? "is truncated" : "is too long",
                     llvm::make_range(shape.begin(), shape.end()),
                     bytes == UINT64_MAX ? "over 2^64" : llvm::utostr(bytes),
                     contents.size());

  Expected<Array> array = Array::allocate(elementType, shape);
  if (!array)
    return array;
  // A bool is decoded, since its byte may be other than 0 or 1.
  if (!fortranOrder && dtype == getDType(elementType) && dtype.kind != 'b') {
    llvm::copy(contents, array->getBytes().begin());
    return array;
  }
  for (int64_t position = 0, end = array->size(); position < end; ++position) {
    int64_t stored = fortranOrder ? toColumnMajor(position, shape) : position;
    Number value = decode(contents.data() + stored * dtype.size, dtype);
    if (llvm::Error error = array->convertAndSet(position, value))
      return error;
  }
  return array;
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static void writeHeader(DType dtype, ArrayRef<int64_t> shape, raw_ostream &os) {
  char order = dtype.order == endianness::little ? '<' : '>';
  std::string header = llvm::formatv(
      "{{'descr': '{0}{1}{2}', 'fortran_order': False, 'shape': ({3}{4}), }",
      dtype.size == 1 || dtype.kind == 'S' ? '|' : order, dtype.kind,
      dtype.size, llvm::make_range(shape.begin(), shape.end()),
      shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64 bytes.
  size_t preamble = magic.size() + 2 + sizeof(uint16_t);
  header.resize(llvm::alignTo(preamble + header.size() + 1, 64) - preamble,
                ' ');
  header.back() = '\n';

  os << magic << '\1' << '\0';
  endian::write<uint16_t>(os, header.size(), endianness::little);
  os << header;
}

void autodiff::writeNpyText(StringRef text, raw_ostream &os) {
  DType dtype{'S', 0};
  dtype.size = text.size();
  writeHeader(dtype, /*shape=*/{}, os);
  os << text;
}

void autodiff::writeNpy(const Array &array, raw_ostream &os) {
  std::optional<DType> exact = getDType(array.getElementType());
  DType dtype = exact.value_or(DType{'f', sizeof(float)});
  writeHeader(dtype, array.getShape(), os);
  if (exact) {
    os.write(array.getBytes().data(), array.getBytes().size());
    return;
  }
  for (int64_t position = 0, end = array.size(); position < end; ++position)
    endian::write<float>(os, array.get(position).real(), dtype.order);
}
