//===- Npz.cpp - SciPy's files of sparse arrays ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Zip.h"
#include "autodiff/IO/ArrayIO.h"
#include "autodiff/Support/Errors.h"

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::Expected;

namespace {
class NpzReader {
public:
  explicit NpzReader(llvm::StringMap<std::string> members)
      : members(std::move(members)) {}

  Expected<Entries> read(AutodiffElementType elementType);

private:
  /// An array of `rank`, and of `length` in its last axis unless that is
  /// negative.
  Expected<Array> take(StringRef name, AutodiffElementType type,
                       int64_t length = -1, size_t rank = 1);
  Error readColumn(StringRef name, Entries &entries, size_t axis);
  Error readCoordinates(Entries &entries);
  Error readCompressed(Entries &entries, size_t rowAxis);
  Expected<Entries> readBlocks(AutodiffElementType elementType,
                               ArrayRef<int64_t> shape);

  llvm::StringMap<std::string> members;
};
} // namespace

Expected<Array> NpzReader::take(StringRef name, AutodiffElementType type,
                                int64_t length, size_t rank) {
  auto member = members.find((name + ".npy").str());
  if (member == members.end())
    return makeError("it has no array '{0}'", name);
  Expected<Array> array = readNpy(std::exchange(member->second, {}), type);
  if (!array)
    return makeError("in its array '{0}': {1}", name,
                     llvm::toString(array.takeError()));
  if (array->getShape().size() != rank)
    return makeError("its array '{0}' should have rank {1}", name, rank);
  if (length >= 0 && array->getShape().back() != length)
    return makeError("its array '{0}' has length {1}, but should have {2}",
                     name, array->getShape().back(), length);
  return array;
}

Error NpzReader::readColumn(StringRef name, Entries &entries, size_t axis) {
  Expected<Array> column = take(name, AutodiffI64, entries.size());
  if (!column)
    return column.takeError();
  for (auto [entry, coordinate] :
       llvm::enumerate(Entries::getIntegers(*column)))
    entries.getPlace(entry)[axis] = coordinate;
  return Error::success();
}

Error NpzReader::readCoordinates(Entries &entries) {
  if (!members.contains("coords.npy") && !entries.shape.empty() &&
      entries.shape.size() <= 2) {
    Error error = readColumn("col", entries, entries.shape.size() - 1);
    return error || entries.shape.size() == 1 ? std::move(error)
                                              : readColumn("row", entries, 0);
  }
  Expected<Array> all = take("coords", AutodiffI64, entries.size(), /*rank=*/2);
  if (!all)
    return all.takeError();
  if (all->getShape().front() != std::ssize(entries.shape))
    return makeError("its array 'coords' should have a row for each axis");
  for (auto [position, coordinate] :
       llvm::enumerate(Entries::getIntegers(*all)))
    entries.getPlace(position % entries.size())[position / entries.size()] =
        coordinate;
  return Error::success();
}

Error NpzReader::readCompressed(Entries &entries, size_t rowAxis) {
  // A vector is one row.
  size_t rank = entries.shape.size();
  if (rank != 2 && (rank != 1 || rowAxis))
    return makeError("a compressed array cannot have rank {0}", rank);
  Expected<Array> array = take("indptr", AutodiffI64);
  if (!array)
    return array.takeError();
  ArrayRef<int64_t> indptr = Entries::getIntegers(*array);
  int64_t numRows = rank == 1 ? 1 : entries.shape[rowAxis];
  if (std::ssize(indptr) - 1 != numRows || indptr.front() != 0 ||
      indptr.back() != entries.size() || !llvm::is_sorted(indptr))
    return makeError("its indptr should rise from 0 to {0} in {1} steps",
                     entries.size(), numRows);
  for (int64_t row : llvm::seq(numRows))
    for (int64_t entry : llvm::seq(indptr[row], indptr[row + 1]))
      entries.getPlace(entry)[rowAxis] = row;
  return readColumn("indices", entries, rank - 1 - rowAxis);
}

/// Each element of a block becomes an entry, even if it is 0.
Expected<Entries> NpzReader::readBlocks(AutodiffElementType elementType,
                                        ArrayRef<int64_t> shape) {
  Expected<Array> values = take("data", elementType, -1, /*rank=*/3);
  if (!values)
    return values.takeError();
  int64_t count = values->getShape()[0], height = values->getShape()[1],
          width = values->getShape()[2];
  if (shape.size() != 2 || height == 0 || width == 0 || shape[0] % height ||
      shape[1] % width)
    return makeError("its blocks of {0} x {1} do not tile its shape", height,
                     width);
  Expected<Entries> blocks = Entries::allocate(
      elementType, {shape[0] / height, shape[1] / width}, count);
  if (!blocks)
    return blocks;
  if (Error error = readCompressed(*blocks, /*rowAxis=*/0))
    return error;
  Expected<Entries> entries =
      Entries::allocate(elementType, shape, values->size());
  if (!entries)
    return entries;
  llvm::copy(values->getBytes(), entries->values.getBytes().begin());
  for (int64_t entry : llvm::seq(entries->size())) {
    ArrayRef<int64_t> block = blocks->getPlace(entry / (height * width));
    if (block[1] < 0 || block[1] >= blocks->shape[1])
      return makeError("its block column {0} is out of range", block[1]);
    entries->getPlace(entry)[0] = block[0] * height + entry / width % height;
    entries->getPlace(entry)[1] = block[1] * width + entry % width;
  }
  return entries;
}

Expected<Entries> NpzReader::read(AutodiffElementType elementType) {
  if (!members.contains("format.npy"))
    return makeError(
        "it is an archive, but not one from scipy.sparse.save_npz; save a "
        "dense array with numpy.save");
  // The name follows the header's line, in bytes or in UTF-32.
  std::string format =
      StringRef(members["format.npy"]).rsplit('\n').second.str();
  llvm::erase_if(format, [](char c) { return !llvm::isAlpha(c); });
  if (!llvm::is_contained({"csr", "csc", "bsr", "coo"}, format))
    return makeError("its format is '{0}'; convert it to csr, csc, bsr or coo",
                     format);

  Expected<Array> shape = take("shape", AutodiffI64);
  if (!shape)
    return shape.takeError();
  if (format == "bsr")
    return readBlocks(elementType, Entries::getIntegers(*shape));
  Expected<Array> values = take("data", elementType);
  if (!values)
    return values.takeError();
  Expected<Entries> entries = Entries::allocate(
      elementType, Entries::getIntegers(*shape), values->size());
  if (!entries)
    return entries;
  entries->values = *values;
  if (Error error = format == "coo" ? readCoordinates(*entries)
                                    : readCompressed(*entries, format == "csc"))
    return error;
  return entries;
}

Expected<Entries> autodiff::readNpz(StringRef contents,
                                    AutodiffElementType elementType) {
  auto members = readZip(contents);
  if (!members)
    return members.takeError();
  return NpzReader(std::move(*members)).read(elementType);
}

/// SciPy has no sparse arrays of 16-bit floats.
static Expected<Array> widenForSciPy(const Array &values) {
  if (values.getElementType() != AutodiffF16)
    return values;
  Expected<Array> wide = Array::allocate(AutodiffF32, values.getShape());
  for (int64_t position : llvm::seq(wide ? values.size() : 0))
    wide->set(position, values.get(position));
  return wide;
}

Error autodiff::writeNpz(const Parameter &parameter, ArrayRef<Array> parts,
                         raw_ostream &os) {
  std::vector<std::pair<std::string, std::string>> members;
  auto add = [&](StringRef name, Expected<Array> array) {
    if (!array)
      return array.takeError();
    llvm::raw_string_ostream bytes(
        members.emplace_back(name.str() + ".npy", "").second);
    writeNpy(*array, bytes);
    return Error(Error::success());
  };
  auto finish = [&](StringRef format, const Array &values) {
    llvm::raw_string_ostream bytes(
        members.emplace_back("format.npy", "").second);
    writeNpyText(format, bytes);
    Error error = llvm::joinErrors(add("shape", parts.back()),
                                   add("data", widenForSciPy(values)));
    bool yes = true;
    error = llvm::joinErrors(
        std::move(error),
        add("_is_array", Array({&yes, nullptr, AutodiffI1, 0, {}})));
    return error ? std::move(error) : writeZip(members, os);
  };
  int64_t rank = parts.back().size();
  if (parameter.kind == Parameter::Csr && rank == 2) {
    llvm::cantFail(
        llvm::joinErrors(add("indptr", parts[0]), add("indices", parts[1])));
    return finish("csr", parts[2]);
  }

  Expected<Entries> entries = Entries::ofParts(parameter, parts);
  if (!entries)
    return entries.takeError();
  int64_t count = entries->size();
  Expected<Array> coordinates = Array::allocate(AutodiffI64, {rank, count});
  if (!coordinates)
    return coordinates.takeError();
  MutableArrayRef<int64_t> all = Entries::getIntegers(*coordinates);
  for (auto [position, coordinate] : llvm::enumerate(all))
    coordinate = entries->getPlace(position % count)[position / count];
  auto getRow = [&](int64_t axis) {
    return Array({all.data() + axis * count, nullptr, AutodiffI64, 1, {count}});
  };
  llvm::cantFail(
      rank == 2 ? llvm::joinErrors(add("row", getRow(0)), add("col", getRow(1)))
                : add("coords", *coordinates));
  return finish("coo", entries->values);
}
