//===- Vector.h - A growing array without the C++ library -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DEVICE_VECTOR_H
#define AUTODIFF_LIB_RUNTIME_DEVICE_VECTOR_H

#include "../Call.h"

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
    if (length + count > capacity) {
      void *moved = std::realloc(elements, 2 * (length + count) * sizeof(T));
      if (!moved) {
        Frame::current().fail(AutodiffOutOfMemory, nullptr,
                              Message() << "out of memory");
        return nullptr;
      }
      elements = static_cast<T *>(moved);
      capacity = 2 * (length + count);
    }
    T *first = elements + std::exchange(length, length + count);
    std::memset(static_cast<void *>(first), 0, count * sizeof(T));
    return first;
  }
  bool push(const T &element) {
    T *place = grow();
    return place && (*place = element, true);
  }
  void truncate(size_t count) { length = count; }

  size_t size() const { return length; }
  T *begin() const { return elements; }
  T *end() const { return elements + length; }
  T &operator[](size_t index) const { return elements[index]; }

private:
  T *elements = nullptr;
  size_t length = 0, capacity = 0;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DEVICE_VECTOR_H
