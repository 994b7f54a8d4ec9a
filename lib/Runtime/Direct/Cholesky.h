//===- Cholesky.h - Sparse Cholesky and selected inverse --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DIRECT_CHOLESKY_H
#define AUTODIFF_LIB_RUNTIME_DIRECT_CHOLESKY_H

#include "Factors.h"

// NOLINTNEXTLINE(misc-anonymous-namespace-in-header)
namespace {

/// Factors the Hermitian part of the matrix that has these `values`. If
/// `factors` has been used for this analysis, its memory is used again.
template <typename E>
void factorDefinite(const Analysis &analysis, const E *values,
                    Factors &factors) {
  int32_t numFronts = analysis.getNumFronts();
  if (!factors.panels.size()) {
    int64_t count = 0;
    for (int32_t front = 0; front < numFronts; ++front)
      count += analysis.numPivots[front] * std::ssize(analysis.indices[front]);
    if (!factors.blocks.grow() || !factors.panels.grow(numFronts))
      return;
    E *next = allocate<E>(count);
    factors.blocks[0] = next;
    factors.numBytes = count * sizeof(E);
    for (int32_t front = 0; next && front < numFronts; ++front) {
      std::span<int32_t> indices = analysis.indices[front];
      factors.panels[front] = {next,
                               next,
                               indices.data(),
                               indices.data(),
                               analysis.numPivots[front],
                               int32_t(indices.size())};
      next += analysis.numPivots[front] * indices.size();
    }
  }

  // The upper triangle of each front's border, until the parent has added it.
  Blocks updates;
  if (!updates.grow(numFronts))
    return;
  analysis.traverse(/*isUpward=*/true, 0, [&](int32_t front, void *) {
    const Panel &panel = factors.panels[front];
    int64_t k = panel.numPivots, r = panel.size - k;
    Rows<E> u{static_cast<E *>(panel.upper), panel.size},
        update{allocate<E>(r * r), r};
    updates[front] = update.data;
    if (!update.data)
      return;
    std::fill_n(u.data, k * panel.size, E());
    std::fill_n(update.data, r * r, E());
    for (auto [number, row, column] : analysis.entries[front]) {
      E half = values[number] * 0.5;
      if (row <= column)
        u[row][column] += half;
      if (row >= column)
        u[column][row] += conj(half);
    }
    for (int32_t child : analysis.children[front]) {
      int64_t size = analysis.getBorderSize(child);
      const int32_t *positions = analysis.getPositions(child);
      Rows<E> from{static_cast<E *>(updates[child]), size};
      for (int64_t i = 0; i < size; ++i) {
        int64_t skipped = positions[i] < k ? 0 : k;
        E *to = (skipped ? update : u)[positions[i] - skipped];
        for (int64_t j = i; j < size; ++j)
          to[positions[j] - skipped] += from[i][j];
      }
      updates.drop(child);
    }

    factorCholesky(u, k);
    if (!(real(u[k - 1][k - 1]) > 0))
      factors.isSingular = true;
    solveTriangle<E>({u, /*isAdjoint=*/true}, k, /*isLower=*/true,
                     /*isUnit=*/false, u.from(0, k), r);
    subtractGram(update, u.from(0, k), k, r);
  });
}

template <typename E>
double getLogDeterminant(const Factors &factors) {
  double sum = 0;
  for (const Panel &panel : factors.panels)
    for (int64_t i = 0; i < panel.numPivots; ++i)
      sum += __builtin_log(
          real(static_cast<E *>(panel.upper)[i * panel.size + i]));
  return 2 * sum;
}

/// Fills the first `k` rows and columns of the inverse `Z`, of `size` rows,
/// from the others. They follow from those rows of `U Z = U^-H` (Takahashi,
/// Fagan and Chin, "Formation of a sparse bus impedance matrix and its
/// application to short circuit study").
template <typename E>
void extendInverse(Rows<E> u, Rows<E> z, int64_t k, int64_t size) {
  setIdentity(z, k, size);
  solveTriangle<E>({u, /*isAdjoint=*/true}, k, /*isLower=*/true,
                   /*isUnit=*/false, z, k);
  substituteBackward(u, k, size, z.from(0, k), size - k);
  for (int64_t j = k; j < size; ++j)
    for (int64_t i = 0; i < k; ++i)
      z[j][i] = conj(z[i][j]);
  substituteBackward(u, k, size, z, k);
}

/// Writes the inverse at the matrix's own entries. Each front gets the part at
/// its border from its parent.
template <typename E>
void selectInverse(const Analysis &analysis, const Factors &factors, E *out) {
  Blocks inverses;
  if (!inverses.grow(analysis.getNumFronts()))
    return;
  auto open = [&](int32_t front) -> Rows<E> {
    int64_t size = factors.panels[front].size;
    if (!inverses[front])
      inverses[front] = allocate<E>(size * size);
    return {static_cast<E *>(inverses[front]), size};
  };
  analysis.traverse(/*isUpward=*/false, 0, [&](int32_t front, void *) {
    const Panel &panel = factors.panels[front];
    int64_t k = panel.numPivots;
    Rows<E> u{static_cast<E *>(panel.upper), panel.size}, z = open(front);
    if (!z.data)
      return;
    // Narrow blocks of pivots leave all the work to one product each.
    constexpr int64_t kBlock = 4 * kSmall;
    for (int64_t first = (k - 1) / kBlock * kBlock; first >= 0; first -= kBlock)
      extendInverse(u.from(first, first), z.from(first, first),
                    std::min(kBlock, k - first), panel.size - first);

    for (auto [number, row, column] : analysis.entries[front])
      out[number] = z[row][column];
    for (int32_t child : analysis.children[front]) {
      int64_t size = analysis.getBorderSize(child),
              skipped = analysis.numPivots[child];
      const int32_t *positions = analysis.getPositions(child);
      Rows<E> to = open(child);
      for (int64_t i = 0; to.data && i < size; ++i)
        for (int64_t j = 0; j < size; ++j)
          to[skipped + i][skipped + j] = z[positions[i]][positions[j]];
    }
    inverses.drop(front);
  });
}

} // namespace

#endif // AUTODIFF_LIB_RUNTIME_DIRECT_CHOLESKY_H
