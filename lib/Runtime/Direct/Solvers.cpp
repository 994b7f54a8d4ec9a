//===- Solvers.cpp - Sparse solves that share factorizations --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A factorization is found by comparing matrices, which costs far less than a
// solve. It is thus shared across loops, branches and functions, whatever the
// compiler can prove about them.
//
//===----------------------------------------------------------------------===//

#include "../Caches.h"
#include "Cholesky.h"
#include "Lu.h"
#include "autodiff/Runtime/Library.h"

#include <cmath>

using namespace autodiff::runtime;

/// A context keeps its most recent factorizations: always `kFewestKept`, and up
/// to `kMostKept` while they fit in `kBudgetBytes`.
static constexpr size_t kFewestKept = 3, kMostKept = 16;
static constexpr int64_t kBudgetBytes = 256 << 20;

template <typename T>
static bool haveSameBits(const Vector<T> &kept, std::span<const T> given) {
  return kept.size() == given.size() &&
         (given.empty() ||
          std::memcmp(kept.begin(), given.data(), given.size_bytes()) == 0);
}

namespace {
struct Matrix {
  int64_t type;
  SquarePattern pattern;
  /// The real and imaginary parts.
  std::span<const double> values;
  bool isDefinite;
};

/// An analysis, which the factorizations of one pattern share.
struct SharedAnalysis : Analysis {
  bool isFor(const Matrix &matrix) const {
    return isDefinite == matrix.isDefinite &&
           haveSameBits(indptr, matrix.pattern.indptr) &&
           haveSameBits(columns, matrix.pattern.columns);
  }

  Vector<int64_t> indptr, columns;
  bool isDefinite = false;
  int numUsers = 0;
};

struct Factorization : Factors {
  explicit Factorization(SharedAnalysis &analysis) : analysis(analysis) {
    ++analysis.numUsers;
  }
  ~Factorization() {
    if (--analysis.numUsers == 0)
      dispose(&analysis);
  }

  SharedAnalysis &analysis;
  int64_t type = 0;
  Vector<double> values;
};

class Factorizations : public Cache {
public:
  ~Factorizations() { std::ranges::for_each(recent, dispose<Factorization>); }

  /// Returns the factorization of `matrix`, or null if the call has failed.
  template <typename E>
  const Factorization *get(const Matrix &matrix);

private:
  /// The analysis of the pattern of `matrix`, which is new if it has no users.
  SharedAnalysis *getAnalysis(const Matrix &matrix);
  /// Returns a factorization to fill, which is not among the recent ones.
  Factorization *makeRoom(SharedAnalysis &analysis, int64_t type);

  /// The most recently used is last.
  Vector<Factorization *> recent;
};
} // namespace

SharedAnalysis *Factorizations::getAnalysis(const Matrix &matrix) {
  for (size_t i = recent.size(); i--;)
    if (recent[i]->analysis.isFor(matrix))
      return &recent[i]->analysis;
  auto *fresh = create<SharedAnalysis>();
  if (!fresh)
    return nullptr;
  fresh->isDefinite = matrix.isDefinite;
  if (fresh->indptr.append(matrix.pattern.indptr) &&
      fresh->columns.append(matrix.pattern.columns) &&
      fresh->compute(matrix.pattern, matrix.isDefinite) && !autodiffRtFailed())
    return fresh;
  dispose(fresh);
  return nullptr;
}

Factorization *Factorizations::makeRoom(SharedAnalysis &analysis,
                                        int64_t type) {
  Factorization *spare = create<Factorization>(analysis);
  if (!spare && analysis.numUsers == 0)
    dispose(&analysis);
  // The new one is expected to be as large as the others of its pattern.
  int64_t total = 0, expected = 0;
  for (Factorization *each : recent) {
    total += each->numBytes;
    expected = spare && &each->analysis == &analysis ? each->numBytes.load()
                                                     : expected;
  }
  while (spare && recent.size() >= kFewestKept &&
         (recent.size() >= kMostKept || total + expected > kBudgetBytes)) {
    Factorization *oldest = recent[0];
    recent.truncate(std::shift_left(recent.begin(), recent.end(), 1) -
                    recent.begin());
    total -= oldest->numBytes;
    // Memory that is used again need not be faulted in.
    if (&oldest->analysis == &analysis && oldest->type == type)
      std::swap(oldest, spare);
    dispose(oldest);
  }
  return spare;
}

template <typename E>
const Factorization *Factorizations::get(const Matrix &matrix) {
  SharedAnalysis *analysis = getAnalysis(matrix);
  if (!analysis)
    return nullptr;
  for (Factorization *&each : recent) {
    if (&each->analysis == analysis && each->type == matrix.type &&
        haveSameBits(each->values, matrix.values)) {
      std::rotate(&each, &each + 1, recent.end());
      return recent.end()[-1];
    }
  }

  Factorization *fresh = makeRoom(*analysis, matrix.type);
  if (!fresh)
    return nullptr;
  fresh->type = matrix.type;
  fresh->values.truncate(0);
  const auto *values = reinterpret_cast<const E *>(matrix.values.data());
  fresh->isSingular = !std::ranges::all_of(
      matrix.values, [](double x) { return std::isfinite(x); });
  if (!fresh->isSingular && matrix.isDefinite)
    factorDefinite(*analysis, values, *fresh);
  else if (!fresh->isSingular)
    LuBuilder<E>(*analysis, *fresh).run(matrix.pattern, values);
  if (!autodiffRtFailed() && fresh->values.append(matrix.values) &&
      recent.push(fresh))
    return fresh;
  dispose(fresh);
  return nullptr;
}

/// Calls `body` with the factorization of a matrix, and with `out` in its own
/// type. If the matrix is singular, `out` is all NaN instead.
template <typename Body>
static void withFactors(int64_t type, const int64_t *indptr,
                        const int64_t *columns, const void *values, int64_t n,
                        bool isDefinite, std::span<double> out, Body body) {
  withCache<Factorizations>([&](Factorizations &cache) {
    if (n + indptr[n] > Analysis::kLargestSize)
      return Frame::current().fail(
          AutodiffCheckFailed, nullptr,
          Message() << "cannot factor a matrix of " << n << " rows and "
                    << indptr[n] << " entries; together they may be at most "
                    << Analysis::kLargestSize);
    auto run = [&]<typename E>(const E *) {
      size_t count = indptr[n];
      const Factorization *found = cache.get<E>(
          {type,
           {{indptr, indptr + n + 1}, {columns, count}},
           {static_cast<const double *>(values), count * kCount<E, double>},
           isDefinite});
      if (found && !found->isSingular)
        body(*found, reinterpret_cast<E *>(out.data()));
      else
        std::ranges::fill(out, NAN);
    };
    if (n == 0)
      std::ranges::fill(out, 0);
    else if (type == AutodiffF64)
      run(static_cast<const double *>(values));
    else
      run(static_cast<const Complex<double> *>(values));
  });
}

/// The real and imaginary parts of `count` elements.
static std::span<double> getParts(int64_t type, void *elements, int64_t count) {
  return {static_cast<double *>(elements),
          size_t(type == AutodiffF64 ? count : 2 * count)};
}

void autodiffRtSparseSolve(int64_t type, const int64_t *indptr,
                           const int64_t *columns, const void *values,
                           int64_t n, const void *b, int64_t k, int64_t adjoint,
                           int64_t definite, void *x) {
  if (k == 0)
    return;
  withFactors(type, indptr, columns, values, n, definite,
              getParts(type, x, n * k),
              [&]<typename E>(const Factorization &found, E *out) {
                solve(found.analysis, found, adjoint, static_cast<const E *>(b),
                      k, out);
              });
}

void autodiffRtSparseLogdet(int64_t type, const int64_t *indptr,
                            const int64_t *columns, const void *values,
                            int64_t n, double *out) {
  withFactors(type, indptr, columns, values, n, /*isDefinite=*/true, {out, 1},
              [&]<typename E>(const Factorization &found, E *) {
                *out = getLogDeterminant<E>(found);
              });
}

void autodiffRtSelectedInverse(int64_t type, const int64_t *indptr,
                               const int64_t *columns, const void *values,
                               int64_t n, void *out) {
  withFactors(type, indptr, columns, values, n, /*isDefinite=*/true,
              getParts(type, out, indptr[n]),
              [&](const Factorization &found, auto *entries) {
                selectInverse(found.analysis, found, entries);
              });
}
