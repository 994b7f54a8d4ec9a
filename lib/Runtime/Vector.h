//===- Vector.h - A growing array without the C++ library -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_VECTOR_H
#define AUTODIFF_LIB_RUNTIME_VECTOR_H

#include "Call.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace autodiff::runtime {

/// An array of trivially copyable elements.
template <typename T>
class Vector {
public:
  Vector() = default;
  Vector(const Vector &) = delete;
  Vector &operator=(const Vector &) = delete;
  ~Vector() { std::free(elements); }

  /// Appends `count` elements of zeros, and returns the first. If memory has
  /// run out, it fails the current call and returns null.
  T *grow(size_t count = 1) {
    if (length + count >= capacity) {
      size_t wanted = std::max(2 * capacity, length + count + 1);
      void *moved = reallocate(elements, wanted, sizeof(T));
      if (!moved)
        return nullptr;
      elements = static_cast<T *>(moved);
      capacity = wanted;
    }
    T *first = elements + std::exchange(length, length + count);
    std::memset(static_cast<void *>(first), 0, count * sizeof(T));
    return first;
  }
  bool push(const T &element) {
    T *place = grow();
    return place && (*place = element, true);
  }
  bool append(std::span<const T> more) {
    T *first = grow(more.size());
    return first && (std::copy(more.begin(), more.end(), first), true);
  }
  /// Appends `count` copies of `element`.
  bool fill(size_t count, const T &element) {
    T *first = grow(count);
    return first && (std::fill_n(first, count, element), true);
  }
  void truncate(size_t count) { length = count; }
  /// Removes all elements, and frees their memory.
  void release() {
    std::free(std::exchange(elements, nullptr));
    length = capacity = 0;
  }

  size_t size() const { return length; }
  T *begin() const { return elements; }
  T *end() const { return elements + length; }
  T &operator[](size_t index) const { return elements[index]; }

private:
  T *elements = nullptr;
  size_t length = 0, capacity = 0;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_VECTOR_H
