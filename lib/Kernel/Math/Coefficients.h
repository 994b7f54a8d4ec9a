//===- Coefficients.h - Written by fit_coefficients.py ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_MATH_COEFFICIENTS_H
#define AUTODIFF_LIB_KERNEL_MATH_COEFFICIENTS_H

#include "autodiff/Kernel/Math/Real.h"

namespace mlir::autodiff::approx {
// clang-format off

/// log(2) as a sum. The first part times any exponent is exact.
constexpr double kLog2PartsF32[] = {
    0x1.62e000p-1, 0x1.0bfbe8p-15,
};
constexpr double kLog2PartsF64[] = {
    0x1.62e42fefa3800p-1, 0x1.ef35793c76730p-45,
};
constexpr Table kLog2Parts = {kLog2PartsF32, kLog2PartsF64};

/// 2/3 as a sum.
constexpr double kTwoThirdsF32[] = {
    0x1.555556p-1, -0x1.555556p-26,
};
constexpr double kTwoThirdsF64[] = {
    0x1.5555555555555p-1, 0x1.5555555555555p-55,
};
constexpr Table kTwoThirds = {kTwoThirdsF32, kTwoThirdsF64};

/// sqrt(pi).
constexpr double kRootPiF32[] = {
    0x1.c5bf8ap+0,
};
constexpr double kRootPiF64[] = {
    0x1.c5bf891b4ef6bp+0,
};
constexpr Table kRootPi = {kRootPiF32, kRootPiF64};

/// pi as a sum.
constexpr double kPiPartsF32[] = {
    0x1.921fb6p+1, -0x1.777a5cp-24, -0x1.ee59dap-49,
};
constexpr double kPiPartsF64[] = {
    0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53, -0x1.f1976b7ed8fbcp-109,
};
constexpr Table kPiParts = {kPiPartsF32, kPiPartsF64};

/// (expm1(x) - x) / x^2, for |x| up to log(2) / 2.
/// The relative errors of the result are 1.4e-08 and 1.9e-17.
constexpr double kExpm1F32[] = {
    0x1.6b7376p-10, 0x1.12279ep-7, 0x1.555716p-5,
    0x1.5554b0p-3, 0x1.fffffep-2,
};
constexpr double kExpm1F64[] = {
    0x1.ae77f1fde4a49p-26, 0x1.28a2a447ac974p-22, 0x1.71de80d359eafp-19,
    0x1.a019a68e9887fp-16, 0x1.a01a017801561p-13, 0x1.6c16c17f34526p-10,
    0x1.111111111881cp-7, 0x1.55555555520fep-5, 0x1.555555555553bp-3,
    0x1.0000000000005p-1,
};
constexpr Table kExpm1 = {kExpm1F32, kExpm1F64};

/// (log1p(x) - x) / x^2, from -1/4 to 1/2.
/// The relative errors of the result are 2.8e-08 and 8.3e-18.
constexpr double kLog1pF32[] = {
    0x1.bbc05cp-5, -0x1.ee5fecp-4, 0x1.32da5cp-3,
    -0x1.588468p-3, 0x1.992192p-3, -0x1.ffdde2p-3,
    0x1.5555e6p-2, -0x1.000014p-1,
};
constexpr double kLog1pF64[] = {
    0x1.07ff730de30d5p-7, -0x1.e0ee800bbee32p-6, 0x1.9fb256d5701b5p-5,
    -0x1.e9a8b18138614p-5, 0x1.f2aac2ee38435p-5, -0x1.ffeeda1a2d4bbp-5,
    0x1.101189b90b97bp-4, -0x1.2463c39069f74p-4, 0x1.3b1ff84e093c9p-4,
    -0x1.5559835df5c8cp-4, 0x1.745ce35d8bbdbp-4, -0x1.99996e065e9ccp-4,
    0x1.c71c70ee312bfp-4, -0x1.000000781f273p-3, 0x1.24924929f6e0cp-3,
    -0x1.55555553fd485p-3, 0x1.999999998968dp-3, -0x1.0000000000dcep-2,
    0x1.55555555555c4p-2, -0x1.ffffffffffffbp-2,
};
constexpr Table kLog1p = {kLog1pF32, kLog1pF64};

/// (2 atanh(x) - 2 x - 2 x^3 / 3) / x^5 as a function of x^2, for |x| up to 1/5.
/// The relative errors of the result are 4.0e-11 and 1.6e-21.
constexpr double kAtanhF32[] = {
    0x1.e8e492p-3, 0x1.241a4ep-2, 0x1.999aa0p-2,
};
constexpr double kAtanhF64[] = {
    0x1.0175a2456038bp-3, 0x1.dad2fde5bbadep-4, 0x1.113a024c6afcdp-3,
    0x1.3b12992acf878p-3, 0x1.745d1bc26d839p-3, 0x1.c71c71bc78f33p-3,
    0x1.2492492498d37p-2, 0x1.9999999999968p-2,
};
constexpr Table kAtanh = {kAtanhF32, kAtanhF64};

/// (sin(x) - x) / x^3 as a function of x^2, for |x| a little beyond pi / 2.
/// The relative errors of the result are 6.7e-09 and 2.9e-19.
constexpr double kSinF32[] = {
    0x1.5da7f2p-19, -0x1.9f6f20p-13, 0x1.110ed4p-7,
    -0x1.55554cp-3,
};
constexpr double kSinF64[] = {
    0x1.883c0beba8045p-49, -0x1.ae43dc27f538cp-41, 0x1.6123ce50107afp-33,
    -0x1.ae6454d95e172p-26, 0x1.71de3a52aab75p-19, -0x1.a01a01a014eb6p-13,
    0x1.11111111110c9p-7, -0x1.5555555555555p-3,
};
constexpr Table kSin = {kSinF32, kSinF64};

/// -log(erfc(x)) / x - 1, from 0 until erf(x) rounds to 1.
/// The relative errors of the result are 3.9e-08 and 2.2e-17.
constexpr double kErfF32[] = {
    0x1.54ec20p-15, -0x1.8efb02p-12, 0x1.47c0d0p-10,
    0x1.b3d538p-13, -0x1.3c97b0p-6, 0x1.a52152p-4,
    0x1.45f296p-1, 0x1.06ebaep-3,
};
constexpr double kErfF64[] = {
    -0x1.03c71747f3991p-48, 0x1.6ce988d88531cp-43, -0x1.db1be4c3baaf6p-39,
    0x1.7ba7bf1dcb61fp-35, -0x1.9edcc482a4ef0p-32, 0x1.45829617774fap-29,
    -0x1.7379544b746e2p-27, 0x1.2a4d6ed9ad9fbp-25, -0x1.1c202649db2f8p-24,
    -0x1.706f5e336af21p-27, 0x1.315d1519a2a93p-21, -0x1.110e063ee3108p-19,
    0x1.a40de753dd81ap-19, 0x1.a9d8f9a602473p-19, -0x1.f03c8f0ada9d1p-16,
    0x1.0e3466c971130p-14, 0x1.b29870b6ff073p-16, -0x1.35663548a3054p-11,
    0x1.bca6911a72c9bp-10, -0x1.b6b6a0cdfcea1p-13, -0x1.39668590c0c37p-6,
    0x1.a4f4e2a1aa73fp-4, 0x1.45f306dc9c8cfp-1, 0x1.06eba8214db68p-3,
};
constexpr Table kErf = {kErfF32, kErfF64};

/// exp(-x^2) / erfc(x) - sqrt(pi) x, from 0 until erfc(x) rounds to 0.
/// The relative errors of the result are 1.9e-08 and 1.1e-16.
constexpr double kErfcF32[] = {
    0x1.4c85eap-18, 0x1.15b7cep-5, 0x1.d49e36p-3,
    0x1.4b003ep-1, 0x1.000000p+0,
};
constexpr double kErfcF64[] = {
    -0x1.6bea13742bd63p-48, 0x1.05c12209bc2dep-14, 0x1.313ea69476dffp-10,
    0x1.5b9e9cc77b2b5p-7, 0x1.f2db46f28896cp-5, 0x1.eb39e0bca7f91p-3,
    0x1.54547d7ef7e05p-1, 0x1.46797fbac332cp+0, 0x1.92fa6719c370ep+0,
    0x1.000000p+0,
};
constexpr Table kErfc = {kErfcF32, kErfcF64};

/// Its denominator.
constexpr double kErfcDivisorF32[] = {
    0x1.3ad8fcp-5, 0x1.05e294p-2, 0x1.92d912p-1,
    0x1.4a6222p+0, 0x1.000000p+0,
};
constexpr double kErfcDivisorF64[] = {
    0x1.275bb5765f931p-14, 0x1.586e8ac3cab1ep-10, 0x1.8a8ddb522bb67p-7,
    0x1.1ed4e17e7d099p-4, 0x1.214b25f1c0964p-2, 0x1.a2329579a3e3bp-1,
    0x1.b1268319546a4p+0, 0x1.37229a7f6674ep+1, 0x1.1bee3d98745b0p+1,
    0x1.000000p+0,
};
constexpr Table kErfcDivisor = {kErfcDivisorF32, kErfcDivisorF64};

// clang-format on
} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_COEFFICIENTS_H
