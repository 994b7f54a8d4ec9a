//===- Fourier.cpp - The fast Fourier transform in plain IR ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"

#include <numbers>

namespace mlir::autodiff::lowering {

/// `exp(-2 pi i k / n)` as a `type`, for `0 <= k < n`.
static Scalar getRoot(Expansion &b, Type type, Index k, Index n) {
  auto toFloat = [&](Index number) {
    return Scalar(b, number.getValue())
        .to(cast<ComplexType>(type).getElementType());
  };
  // A smaller angle has a smaller rounding error.
  Scalar turns = toFloat((k - n).where((k * 2).gt(n), k));
  Scalar angle = turns / toFloat(n) * (-2 * std::numbers::pi);
  Scalar re = cos(angle);
  return makeComplex(re, sin(angle));
}

/// Transforms the middle axis of `x`, whose extent is `2^bits`, by Stockham's
/// algorithm. Each stage merges pairs of transforms, and needs no reordering.
static Value transformByStages(Expansion &b, Value x, const Extents &shape,
                               Index bits) {
  Type type = getElementTypeOrSelf(x);
  Index n = b.index(shape[1]);
  Value roots = b.map({n}, type, [&](ValueRange k) {
    return getRoot(b, type, b.index(k[0]), n);
  });
  auto merge = [&](Index stage, ValueRange state) -> Expansion::Values {
    Index length = getPowerOfTwo(b, stage), half = n / 2,
          stride = getPowerOfTwo(b, bits - 1 - stage);
    auto getLowBits = [&](Index number, Index power) {
      Scalar mask(b, (power - 1).getValue());
      return b.index(Value(mask & Scalar(b, number.getValue())));
    };
    return {b.map(shape, type, [&](ValueRange point) {
      Index position = b.index(point[1]), k = getLowBits(position, length * 2),
            source = (position - k) / 2 + getLowBits(k, length);
      Scalar even = b.at(state[0], {point[0], source, point[2]}),
             odd = b.at(state[0], {point[0], source + half, point[2]});
      return even + b.at(roots, {k * stride}) * odd;
    })};
  };
  return b.repeat(bits, x, merge)[0];
}

/// Bluestein's algorithm: a transform of any length is a convolution with a
/// chirp, which is padded to a power of two.
static Value transformByChirp(Expansion &b, Value x, const Extents &shape) {
  Type type = getElementTypeOrSelf(x);
  Index n = b.index(shape[1]), bits = getCeilLog2(b, n * 2 - 1),
        size = getPowerOfTwo(b, bits), zero = b.index(0), one = b.index(1);
  Value chirp = b.map({size}, type, [&](ValueRange point) {
    Index k = b.index(point[0]).min(size - point[0]), period = (n * 2).max(1);
    return getRoot(b, type, k * k % period, period);
  });
  Extents padded = {shape[0], size, shape[2]}, single = {one, size, one};
  Value signal = b.updateBox(b.splat(padded, Scalar(b, type, 0)),
                             {zero, zero, zero}, shape, [&](ValueRange place) {
                               Scalar element = b.read(x, place);
                               return element * b.read(chirp, place[1]);
                             });
  Value filter = b.map(single, type, [&](ValueRange point) {
    return conj(b.read(chirp, point[1]));
  });
  signal = transformByStages(b, signal, padded, bits);
  filter = transformByStages(b, filter, single, bits);
  // The inverse transform is the conjugate of that of the conjugate.
  Value spectrum = b.map(padded, type, [&](ValueRange point) {
    Scalar weight = b.at(filter, {zero, point[1], zero});
    weight = weight / Scalar(b, size.getValue()).to(b.getI64Type()).to(type);
    return conj(weight * b.read(signal, point));
  });
  Value sums = transformByStages(b, spectrum, padded, bits);
  return b.map(shape, type, [&](ValueRange point) {
    Scalar sum = conj(b.read(sums, point));
    return sum * b.read(chirp, point[1]);
  });
}

/// The forward transform of `x` along `axis`.
static Value transformAxis(Expansion &b, Value x, const Extents &shape,
                           unsigned axis) {
  Index n = b.index(shape[axis]);
  if (n.is(1))
    return x;
  Extents lines = {product(b, ArrayRef(shape).take_front(axis)), n,
                   product(b, ArrayRef(shape).drop_front(axis + 1))};
  x = b.reshape(x, lines);
  Index bits = getCeilLog2(b, n);
  auto byStages = [&] {
    return Expansion::Values{transformByStages(b, x, lines, bits)};
  };
  auto byChirp = [&] {
    return Expansion::Values{transformByChirp(b, x, lines)};
  };
  Expansion::Values done;
  if (std::optional<int64_t> known = n.getConstant())
    done = llvm::isPowerOf2_64(*known) ? byStages() : byChirp();
  else
    done = b.branch(getPowerOfTwo(b, bits).eq(n), byStages, byChirp);
  return b.reshape(done[0], shape);
}

Expansion::Values expandFourier(Expansion &b) {
  Extents signal = {b.getNumber(2), b.getNumber(3), b.getNumber(4),
                    b.getNumber(5)},
          spectrum = signal;
  bool isReal = b.getFlag(6), isInverse = b.getFlag(7);
  Index n = b.getNumber(5);
  if (isReal)
    spectrum.back() = n / 2 + 1;
  Type result = b.getResultElementType(),
       part = real(Scalar(b, result, 0)).getType(),
       type = ComplexType::get(part);

  // The inverse transform is the conjugate of that of the conjugate.
  const Extents &given = isInverse ? spectrum : signal;
  Value x = b.getTensor(1, given);
  x = b.elementwise(x, type, [&](ArrayRef<Scalar> z) {
    return isInverse ? conj(z[0]) : z[0];
  });
  if (!isInverse)
    x = transformAxis(b, x, signal, 3);
  if (!isInverse && isReal)
    x = b.map(spectrum, type,
              [&](ValueRange point) { return b.read(x, point); });
  for (unsigned axis : {1, 2})
    x = transformAxis(b, x, spectrum, axis);
  if (isInverse && isReal)
    x = b.map(signal, type, [&](ValueRange point) {
      Index k = b.index(point[3]);
      Scalar z = b.at(x, {point[0], point[1], point[2], k.min(n - k)});
      return select({b, k.gt(n - k)}, conj(z), z);
    });
  if (isInverse)
    x = transformAxis(b, x, signal, 3);

  Scalar size = Scalar(b, product(b, ArrayRef(signal).drop_front()).getValue())
                    .to(b.getI64Type())
                    .to(part);
  Index halfPowers = b.getNumber(8);
  Scalar divisor = halfPowers.is(0)   ? size.constant(1)
                   : halfPowers.is(1) ? sqrt(size)
                                      : size;
  return {b.map(isInverse ? signal : spectrum, result, [&](ValueRange point) {
    Scalar z = b.read(x, point), re = real(z) / divisor;
    if (isInverse && isReal)
      return re;
    return makeComplex(re, (isInverse ? -imag(z) : imag(z)) / divisor);
  })};
}

} // namespace mlir::autodiff::lowering
