//===- MatrixMarket.cpp - Reading Matrix Market files ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IO/ArrayIO.h"
#include "autodiff/Support/Errors.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::Expected;

static StringRef skipLead(StringRef contents) {
  contents.consume_front("\xEF\xBB\xBF");
  return contents.ltrim();
}

bool autodiff::isMatrixMarket(StringRef contents) {
  // A writer that passes the banner to printf loses one of its percent signs.
  StringRef banner = skipLead(contents);
  return banner.starts_with_insensitive("%%MatrixMarket") ||
         banner.starts_with_insensitive("%MatrixMarket");
}

namespace {
class Reader {
public:
  explicit Reader(StringRef contents)
      : contents(contents), rest(skipLead(contents)) {}

  Expected<Entries> read(AutodiffElementType elementType);

private:
  /// Splits the next line that has data into `words`. False at the end.
  bool nextLine(bool takesComment = false);
  template <typename... Values>
  Error error(const char *format, Values &&...values) const {
    size_t line =
        contents
            .take_front(words.empty() ? contents.size()
                                      : words[0].data() - contents.data())
            .count('\n');
    return makeError(
        "line {0}: {1}", line + 1,
        llvm::formatv(format, std::forward<Values>(values)...).str());
  }
  Error readHeader();
  Error readIntegers(MutableArrayRef<int64_t> numbers) const;
  Expected<Number> readValue(ArrayRef<StringRef> parts) const;

  StringRef contents, rest;
  SmallVector<StringRef> words;
  std::string layout, field, symmetry;
};
} // namespace

bool Reader::nextLine(bool takesComment) {
  do {
    words.clear();
    if (rest.empty())
      return false;
    StringRef line =
        rest.take_until([](char c) { return c == '\n' || c == '\r'; });
    rest = rest.substr(line.size() + 1);
    llvm::SplitString(takesComment ? line : line.split('%').first, words);
  } while (words.empty());
  return true;
}

Error Reader::readHeader() {
  if (!nextLine(/*takesComment=*/true) || words.size() < 5 ||
      !words[1].equals_insensitive("matrix"))
    return error("expected '%%MatrixMarket matrix LAYOUT FIELD SYMMETRY'");
  layout = words[2].lower();
  field = words[3].lower();
  symmetry = words[4].lower();
  if (layout != "coordinate" && (layout != "array" || field == "pattern"))
    return error("the layout '{0}' should be coordinate, or array with values",
                 layout);
  if (!llvm::is_contained({"real", "double", "integer", "unsigned-integer",
                           "complex", "pattern"},
                          field))
    return error("the field '{0}' should be real, integer, complex or pattern",
                 field);
  if (!llvm::is_contained(
          {"general", "symmetric", "skew-symmetric", "hermitian"}, symmetry))
    return error("the symmetry '{0}' should be general, symmetric, "
                 "skew-symmetric or hermitian",
                 symmetry);
  return Error::success();
}

Error Reader::readIntegers(MutableArrayRef<int64_t> numbers) const {
  for (auto [number, word] : llvm::zip(numbers, words))
    if (word.ltrim('+').getAsInteger(10, number) || number < 0)
      return error("expected a count or an index, but got '{0}'", word);
  return Error::success();
}

Expected<Number> Reader::readValue(ArrayRef<StringRef> parts) const {
  long double numbers[2] = {1, 0};
  for (auto [number, word] : llvm::zip(numbers, parts)) {
    if (int64_t whole = 0; !word.getAsInteger(10, whole) && whole) {
      number = static_cast<long double>(whole);
      continue;
    }
    // Accept Fortran's exponents, as in 1.0D+00 and 1.0-100.
    SmallString<32> text(word.drop_front(word.starts_with("+")));
    llvm::replace(text, 'D', 'e');
    llvm::replace(text, 'd', 'e');
    if (size_t sign = text.find_last_of("+-");
        sign && sign != StringRef::npos && llvm::isDigit(text[sign - 1]))
      text.insert(text.begin() + sign, 'e');
    double value = 0;
    auto [end, status] = std::from_chars(text.begin(), text.end(), value);
    // A number that is too small rounds to zero.
    if (status == std::errc::result_out_of_range &&
        !text.str().getAsDouble(value) && std::isfinite(value))
      status = std::errc();
    if (end != text.end() || status != std::errc())
      return error("expected a number that a double can hold, but got '{0}'",
                   word);
    number = value;
  }
  return Number(numbers[0], numbers[1]);
}

Expected<Entries> Reader::read(AutodiffElementType elementType) {
  if (Error failure = readHeader())
    return failure;
  bool isDense = layout == "array", mirrors = symmetry != "general",
       isSkew = symmetry == "skew-symmetric";
  int64_t sizes[3] = {};
  auto &[rows, columns, count] = sizes;
  if (!nextLine() || words.size() != (isDense ? 2 : 3))
    return error("expected the numbers of rows, columns{0}",
                 isDense ? "" : " and entries");
  if (Error failure = readIntegers(sizes))
    return failure;
  if (mirrors && rows != columns)
    return error("a {0} matrix must be square", symmetry);
  bool overflows = isDense && llvm::MulOverflow(rows, columns, count);
  if (isDense && mirrors)
    count = (count - rows) / 2 + (isSkew ? 0 : rows);
  if (overflows || count > std::ssize(rest))
    return error("it is truncated: too little follows for that many entries");

  Expected<Entries> entries = Entries::allocate(elementType, {rows, columns},
                                                mirrors ? 2 * count : count);
  if (!entries)
    return entries;
  int64_t used = 0, place[2] = {1 + isSkew, 1};
  auto &[row, column] = place;
  auto add = [&](int64_t i, int64_t j, Number value) -> Error {
    llvm::copy(std::array{i - 1, j - 1}, entries->getPlace(used).begin());
    if (Error failure = entries->values.convertAndSet(used++, value))
      return error("{0}", llvm::toString(std::move(failure)));
    return Error::success();
  };
  size_t numIndices = isDense ? 0 : 2,
         numWords = numIndices + (field == "pattern"   ? 0
                                  : field == "complex" ? 2
                                                       : 1);
  for (int64_t entry : llvm::seq(count)) {
    if (!nextLine())
      return error("it is truncated after {0} of {1} entries", entry, count);
    // Some graph files declare a pattern but still list weights. Ignore those.
    if (field == "pattern" && words.size() > numWords)
      words.truncate(numWords);
    if (words.size() != numWords)
      return error("expected {0} numbers, but got {1}", numWords, words.size());
    if (Error failure = readIntegers(MutableArrayRef(place, numIndices)))
      return failure;
    if (row < 1 || row > rows || column < 1 || column > columns)
      return error("the place ({0}, {1}) is out of range for {2} rows and {3} "
                   "columns, which count from 1",
                   row, column, rows, columns);
    Expected<Number> value = readValue(ArrayRef(words).drop_front(numIndices));
    if (Error failure = value ? add(row, column, *value) : value.takeError())
      return failure;
    if (mirrors && row != column)
      if (Error failure = add(column, row,
                              isSkew                    ? -*value
                              : symmetry == "hermitian" ? std::conj(*value)
                                                        : *value))
        return failure;
    // The array format is column-major. With a symmetry, it lists only the
    // lower triangle.
    if (isDense && row++ == rows)
      std::tie(row, column) =
          std::pair(mirrors ? column + 1 + isSkew : 1, column + 1);
  }
  if (nextLine())
    return error("it has more than the {0} entries that it declares", count);
  return Entries{entries->shape, entries->places.takeFirst(used),
                 entries->values.takeFirst(used)};
}

Expected<Entries> autodiff::readMatrixMarket(StringRef contents,
                                             AutodiffElementType elementType) {
  return Reader(contents).read(elementType);
}
