//===- Parameter.cpp - Sparse tensors on the host -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Parameter.h"

#include "autodiff/Support/Errors.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Expected;

Expected<Entries> Entries::allocate(AutodiffElementType elementType,
                                    ArrayRef<int64_t> shape, int64_t count) {
  if (shape.size() > AUTODIFF_MAX_RANK ||
      llvm::any_of(shape, [](int64_t extent) { return extent < 0; }))
    return makeError("its shape has a negative extent, or over {0} of them",
                     AUTODIFF_MAX_RANK);
  Expected<Array> places =
      Array::allocate(AutodiffI64, {count, std::ssize(shape)});
  if (!places)
    return places.takeError();
  Expected<Array> values = Array::allocate(elementType, count);
  if (!values)
    return values.takeError();
  return Entries{llvm::to_vector(shape), *places, *values};
}

/// Sets `place` to the coordinates of the row-major position `number` in
/// `shape`.
static void unravel(int64_t number, ArrayRef<int64_t> shape,
                    MutableArrayRef<int64_t> place) {
  for (auto [coordinate, extent] :
       llvm::reverse(llvm::zip_equal(place, shape))) {
    coordinate = number % extent;
    number /= extent;
  }
}

static int64_t ravel(ArrayRef<int64_t> place, ArrayRef<int64_t> shape) {
  int64_t number = 0;
  for (auto [coordinate, extent] : llvm::zip_equal(place, shape))
    number = number * extent + coordinate;
  return number;
}

Expected<Entries> Entries::ofDense(const Array &dense) {
  auto stored =
      llvm::make_filter_range(llvm::seq(dense.size()), [&](int64_t position) {
        return dense.get(position) != Number();
      });
  Expected<Entries> entries =
      allocate(dense.getElementType(), dense.getShape(),
               std::distance(stored.begin(), stored.end()));
  if (!entries)
    return entries;
  for (auto [entry, position] : llvm::enumerate(stored)) {
    unravel(position, dense.getShape(), entries->getPlace(entry));
    entries->values.set(entry, dense.get(position));
  }
  return entries;
}

Expected<Entries> Entries::ofParts(const Parameter &parameter,
                                   ArrayRef<Array> parts) {
  ArrayRef<int64_t> shape = getIntegers(parts.back()),
                    indices = getIntegers(parts.end()[-3]);
  const Array &values = parts.end()[-2];
  Expected<Entries> entries =
      allocate(values.getElementType(), shape, values.size());
  if (!entries)
    return entries;
  llvm::copy(values.getBytes(), entries->values.getBytes().begin());
  size_t numAxes = parameter.numSparseAxes;
  int64_t width = computeProduct(values.getShape().drop_front());
  for (int64_t position = 0, row = 0; position < values.size(); ++position) {
    MutableArrayRef<int64_t> place = entries->getPlace(position);
    int64_t entry = position / width;
    unravel(position % width, shape.drop_front(numAxes),
            place.drop_front(numAxes));
    if (parameter.kind == Parameter::Coo) {
      llvm::copy(indices.slice(entry * numAxes, numAxes), place.begin());
      continue;
    }
    while (getIntegers(parts.front())[row + 1] <= entry)
      ++row;
    unravel(row, shape.take_front(numAxes - 1), place.take_front(numAxes - 1));
    place[numAxes - 1] = indices[entry];
  }
  return entries;
}

static Expected<Array> allocateZeros(AutodiffElementType type,
                                     ArrayRef<int64_t> shape) {
  Expected<Array> array = Array::allocate(type, shape);
  if (array)
    llvm::fill(array->getBytes(), 0);
  return array;
}

static Expected<std::vector<Array>> toDense(const Entries &entries) {
  Expected<Array> dense =
      allocateZeros(entries.values.getElementType(), entries.shape);
  if (!dense)
    return dense.takeError();
  for (int64_t entry : llvm::seq(entries.size())) {
    int64_t position = ravel(entries.getPlace(entry), entries.shape);
    if (llvm::Error error = dense->convertAndSet(
            position, dense->get(position) + entries.values.get(entry)))
      return error;
  }
  return std::vector{*dense};
}

/// Each element becomes an entry of its own. The compiled code sorts the
/// entries and sums duplicates.
Expected<std::vector<Array>>
Entries::toParts(const Parameter &parameter) const {
  for (int64_t entry : llvm::seq(size()))
    for (auto [axis, coordinate, extent] :
         llvm::enumerate(getPlace(entry), shape))
      if (coordinate < 0 || coordinate >= extent)
        return makeError("the index {0} of entry {1} is out of range for axis "
                         "{2} of extent {3}",
                         coordinate, entry, axis, extent);
  if (parameter.kind == Parameter::Dense)
    return toDense(*this);

  int64_t numAxes = parameter.numSparseAxes, numRows = 1;
  bool hasRows = parameter.kind == Parameter::Csr;
  ArrayRef<int64_t> rows =
                        ArrayRef(shape).take_front(hasRows ? numAxes - 1 : 0),
                    inner = ArrayRef(shape).drop_front(numAxes);
  for (int64_t extent : rows)
    if (llvm::MulOverflow(numRows, extent, numRows) || numRows == INT64_MAX)
      return makeError("it has too many rows for an indptr");
  SmallVector<int64_t> ofValues = {size()}, ofIndices = {size(), numAxes};
  llvm::append_range(ofValues, inner);
  ofIndices.truncate(hasRows ? 1 : 2);
  std::vector<Array> parts;
  using Part = std::pair<AutodiffElementType, SmallVector<int64_t>>;
  for (const auto &[type, extents] :
       {Part(AutodiffI64, {numRows + 1}), Part(AutodiffI64, ofIndices),
        Part(values.getElementType(), ofValues),
        Part(AutodiffI64, {std::ssize(shape)})})
    if (Expected<Array> part = allocateZeros(type, extents))
      parts.push_back(*part);
    else
      return part.takeError();

  // Each row fills from its end, which leaves its start in `indptr`.
  MutableArrayRef<int64_t> indptr = getIntegers(parts[0]),
                           indices = getIntegers(parts[1]);
  auto getRow = [&](int64_t entry) {
    return ravel(getPlace(entry).take_front(rows.size()), rows);
  };
  for (int64_t entry : llvm::seq(size()))
    ++indptr[getRow(entry)];
  std::partial_sum(indptr.begin(), indptr.end(), indptr.begin());
  size_t bytes = autodiffElementSize(values.getElementType());
  int64_t width = computeProduct(inner);
  for (int64_t entry : llvm::reverse(llvm::seq(size()))) {
    int64_t slot = --indptr[getRow(entry)];
    ArrayRef<int64_t> place = getPlace(entry),
                      own = place.take_front(numAxes).drop_front(rows.size());
    llvm::copy(own, indices.begin() + slot * own.size());
    llvm::copy(values.getBytes().slice(entry * bytes, bytes),
               parts[2].getBytes().begin() +
                   (slot * width + ravel(place.drop_front(numAxes), inner)) *
                       bytes);
  }
  llvm::copy(shape, getIntegers(parts[3]).begin());
  if (!hasRows)
    parts.erase(parts.begin());
  return parts;
}

void Entries::print(raw_ostream &os) const {
  constexpr int64_t kMostPrinted = 100;
  os << size() << " stored";
  for (int64_t entry : llvm::seq(std::min(size(), kMostPrinted))) {
    llvm::interleaveComma(getPlace(entry), os << "\n  [");
    os << "] " << formatNumber(values.get(entry), values.getElementType());
  }
  if (size() > kMostPrinted)
    os << "\n  ...";
}
