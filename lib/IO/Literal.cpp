//===- Literal.cpp - Arrays written as text -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IO/ArrayIO.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringExtras.h"

#include <optional>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::Expected;

static std::optional<long double> parseReal(StringRef text) {
  bool negative = text.consume_front("-");
  if (!negative)
    text.consume_front("+");
  long double sign = negative ? -1 : 1;
  if (text.equals_insensitive("inf") || text.equals_insensitive("infinity"))
    return sign * std::numeric_limits<long double>::infinity();
  if (text.equals_insensitive("nan"))
    return std::numeric_limits<long double>::quiet_NaN();
  // Parse integers exactly, because a double would round a large one.
  if (uint64_t integer = 0; !text.getAsInteger(10, integer))
    return sign * integer;

  StringRef digits = text.starts_with(".") ? text.drop_front() : text;
  if (digits.empty() || !llvm::isDigit(digits.front()) ||
      !(llvm::isDigit(text.back()) || text.back() == '.'))
    return std::nullopt;
  APFloat value(0.0);
  std::optional<APFloat::opStatus> status = llvm::expectedToOptional(
      value.convertFromString(text, APFloat::rmNearestTiesToEven));
  if (!status || value.isInfinity())
    return std::nullopt;
  return sign * value.convertToDouble();
}

static std::optional<Number> parseNumber(StringRef text) {
  if (text.equals_insensitive("true") || text.equals_insensitive("false"))
    return text.equals_insensitive("true");
  // Python prints a complex number in parentheses.
  if (text.starts_with("(") && text.ends_with("j)"))
    text = text.drop_front().drop_back();
  if (!text.consume_back("j"))
    return parseReal(text);
  if (std::optional<long double> imaginary = parseReal(text))
    return Number(0, *imaginary);
  for (size_t split = 1; split < text.size(); ++split) {
    if (text[split] != '+' && text[split] != '-')
      continue;
    std::optional<long double> real = parseReal(text.take_front(split).rtrim());
    std::optional<long double> imaginary =
        parseReal(text.drop_front(split + 1).ltrim());
    if (real && imaginary)
      return Number(*real, text[split] == '-' ? -*imaginary : *imaginary);
  }
  return std::nullopt;
}

namespace {
struct LiteralParser {
  /// Parses a number or a list, adds to `values`, and returns its shape.
  Expected<SmallVector<int64_t>> parse(int depth);

  bool consume(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }

  StringRef text;
  std::vector<Number> values = {};
};
} // namespace

Expected<SmallVector<int64_t>> LiteralParser::parse(int depth) {
  if (!consume("[")) {
    StringRef word = text.take_front(text.find_first_of(",[]"));
    text = text.drop_front(word.size());
    std::optional<Number> number = parseNumber(word.rtrim());
    if (!number)
      return makeError("expected a number, but found '{0}'", word.rtrim());
    values.push_back(*number);
    return SmallVector<int64_t>();
  }
  if (depth == AUTODIFF_MAX_RANK)
    return makeError("its rank is above the limit of {0}", AUTODIFF_MAX_RANK);

  SmallVector<int64_t> shape;
  int64_t count = 0;
  for (; !consume("]"); ++count) {
    Expected<SmallVector<int64_t>> item = parse(depth + 1);
    if (!item)
      return item;
    if (count > 0 && *item != shape)
      return makeError("it is ragged: item {0} of a list has another shape "
                       "than item 0",
                       count);
    shape = std::move(*item);
    if (!consume(",") && !text.starts_with("]"))
      return makeError("expected ',' or ']' after item {0} of a list", count);
  }
  shape.insert(shape.begin(), count);
  return shape;
}

Expected<Array> autodiff::parseLiteral(StringRef text,
                                       AutodiffElementType elementType) {
  LiteralParser parser{text};
  Expected<SmallVector<int64_t>> shape = parser.parse(/*depth=*/0);
  if (!shape)
    return shape.takeError();
  if (StringRef rest = parser.text.trim(); !rest.empty())
    return makeError("'{0}' follows the value; a list is written [1, 2]", rest);
  Expected<Array> array = Array::allocate(elementType, *shape);
  if (!array)
    return array;
  for (auto [position, value] : llvm::enumerate(parser.values))
    if (Error error = array->convertAndSet(position, value))
      return error;
  return array;
}
