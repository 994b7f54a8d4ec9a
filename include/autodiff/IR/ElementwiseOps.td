//===- ElementwiseOps.td - Elementwise ops -----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_ELEMENTWISEOPS_TD
#define AUTODIFF_IR_ELEMENTWISEOPS_TD

include "autodiff/IR/Base.td"

//===----------------------------------------------------------------------===//
// One operand
//===----------------------------------------------------------------------===//

def Autodiff_NegOp : Autodiff_UnaryOp<"neg", "Number", "`-x`", "`-dout`."> {
  let hasFolder = 1;
}

def Autodiff_AbsOp : Autodiff_UnaryOp<"abs", "Number",
    "The magnitude of `x`, which is real", "`dout * sign(x)`, so 0 at 0."> {
  let yields = "Real";
}

def Autodiff_SignOp : Autodiff_UnaryOp<"sign", "Number",
    "`x / abs(x)`, and 0 at 0",
    "Zero for real `x`; that of the quotient for complex `x`.">;

def Autodiff_ReciprocalOp : Autodiff_UnaryOp<"reciprocal", "Inexact",
    "`1 / x`", "`-dout / x^2`.">;

def Autodiff_SquareOp : Autodiff_UnaryOp<"square", "Number", "`x * x`",
    "`dout * 2 * x`.">;

def Autodiff_SqrtOp : Autodiff_UnaryOp<"sqrt", "Inexact", "The square root",
    "`dout / (2 * out)`.">;

def Autodiff_RsqrtOp : Autodiff_UnaryOp<"rsqrt", "Inexact", "`1 / sqrt(x)`",
    "`-dout * out^3 / 2`.">;

def Autodiff_ExpOp : Autodiff_UnaryOp<"exp", "Inexact", "The exponential",
    "`dout * out`.">;

def Autodiff_Expm1Op : Autodiff_UnaryOp<"expm1", "Inexact",
    "`exp(x) - 1`, accurate near 0", "`dout * exp(x)`.">;

def Autodiff_LogOp : Autodiff_UnaryOp<"log", "Inexact",
    "The natural logarithm", "`dout / x`.">;

def Autodiff_Log1pOp : Autodiff_UnaryOp<"log1p", "Inexact",
    "`log(1 + x)`, accurate near 0", "`dout / (1 + x)`.">;

def Autodiff_SinOp : Autodiff_UnaryOp<"sin", "Inexact", "The sine",
    "`dout * cos(x)`.">;

def Autodiff_CosOp : Autodiff_UnaryOp<"cos", "Inexact", "The cosine",
    "`-dout * sin(x)`.">;

def Autodiff_TanOp : Autodiff_UnaryOp<"tan", "Inexact", "The tangent",
    "`dout * (1 + out^2)`.">;

def Autodiff_AsinOp : Autodiff_UnaryOp<"asin", "Float", "The inverse sine",
    "`dout / sqrt(1 - x^2)`.">;

def Autodiff_AcosOp : Autodiff_UnaryOp<"acos", "Float", "The inverse cosine",
    "`-dout / sqrt(1 - x^2)`.">;

def Autodiff_AtanOp : Autodiff_UnaryOp<"atan", "Float", "The inverse tangent",
    "`dout / (1 + x^2)`.">;

def Autodiff_SinhOp : Autodiff_UnaryOp<"sinh", "Inexact",
    "The hyperbolic sine", "`dout * cosh(x)`.">;

def Autodiff_CoshOp : Autodiff_UnaryOp<"cosh", "Inexact",
    "The hyperbolic cosine", "`dout * sinh(x)`.">;

def Autodiff_TanhOp : Autodiff_UnaryOp<"tanh", "Inexact",
    "The hyperbolic tangent", "`dout * sech(x)^2`.">;

def Autodiff_SechOp : Autodiff_UnaryOp<"sech", "Inexact",
    "The hyperbolic secant, `1 / cosh(x)`", "`-dout * out * tanh(x)`.">;

def Autodiff_AsinhOp : Autodiff_UnaryOp<"asinh", "Float",
    "The inverse hyperbolic sine", "`dout / sqrt(x^2 + 1)`.">;

def Autodiff_AcoshOp : Autodiff_UnaryOp<"acosh", "Float",
    "The inverse hyperbolic cosine", "`dout / sqrt(x^2 - 1)`.">;

def Autodiff_AtanhOp : Autodiff_UnaryOp<"atanh", "Float",
    "The inverse hyperbolic tangent", "`dout / (1 - x^2)`.">;

def Autodiff_ErfOp : Autodiff_UnaryOp<"erf", "Float", "The error function",
    "`dout * 2 / sqrt(pi) * exp(-x^2)`.">;

def Autodiff_ErfcOp : Autodiff_UnaryOp<"erfc", "Float",
    "`1 - erf(x)`, accurate for large `x`",
    "`-dout * 2 / sqrt(pi) * exp(-x^2)`.">;

def Autodiff_SigmoidOp : Autodiff_UnaryOp<"sigmoid", "Float",
    "`1 / (1 + exp(-x))`", "`dout * sigmoid(x) * sigmoid(-x)`.">;

def Autodiff_HalfSechOp : Autodiff_UnaryOp<"half_sech", "Float",
    "`sech(x / 2) / 2`, the square root of the derivative of `sigmoid`",
    "`-dout * out * tanh(x / 2) / 2`.">;

def Autodiff_SoftplusOp : Autodiff_UnaryOp<"softplus", "Float",
    "`log(1 + exp(x))`, without overflow", "`dout * sigmoid(x)`.">;

def Autodiff_ReluOp : Autodiff_UnaryOp<"relu", "Real", "`maximum(x, 0)`",
    "`dout` where `x > 0`, so 0 at 0.">;

def Autodiff_GeluOp : Autodiff_UnaryOp<"gelu", "Float",
    "`x * P(x)`, with `P` the normal distribution function",
    "`dout * (P(x) + x * P'(x))`.">;

def Autodiff_FloorOp : Autodiff_UnaryOp<"floor", "Float", "Rounds down",
    "Zero.">;

def Autodiff_CeilOp : Autodiff_UnaryOp<"ceil", "Float", "Rounds up", "Zero.">;

def Autodiff_RoundOp : Autodiff_UnaryOp<"round", "Float",
    "Rounds to the nearest integer, and halves to even", "Zero.">;

def Autodiff_TruncOp : Autodiff_UnaryOp<"trunc", "Float",
    "Rounds toward zero", "Zero.">;

def Autodiff_NanToNumOp : Autodiff_UnaryOp<"nan_to_num", "Float",
    "Replaces NaN and infinities",
    "`dout` where `x` is finite, and otherwise 0."> {
  let details = "The defaults are 0 and the extremes of the element type.";
  let attributes = (ins Autodiff_OptionalF64:$nan, Autodiff_OptionalF64:$posinf,
                        Autodiff_OptionalF64:$neginf);
}

def Autodiff_CastOp : Autodiff_UnaryOp<"cast", "Any",
    "Converts to another element type",
    "`dout`, converted back, if both types are floats or complex."> {
  let details = [{
    Floats round to nearest. A float becomes an integer by truncation, with
    saturation, and NaN becomes 0. Integers wrap. A complex number gives its
    real part. `i1` is 0 or 1, and anything but zero becomes true.
  }];
  let yields = "Chosen";
  let takesElementType = 1;
  let hasFolder = 1;
}

def Autodiff_ZerosLikeOp : Autodiff_UnaryOp<"zeros_like", "Any",
    "Zeros in the shape of `x`", "Zero.">;

def Autodiff_OnesLikeOp : Autodiff_UnaryOp<"ones_like", "Any",
    "Ones in the shape of `x`", "Zero.">;

//===----------------------------------------------------------------------===//
// Two operands
//===----------------------------------------------------------------------===//

def Autodiff_AddOp : Autodiff_BinaryOp<"add", "Number", "`x + y`",
    "`dout` in both.", [Commutative]>;

def Autodiff_SubOp : Autodiff_BinaryOp<"sub", "Number", "`x - y`",
    "`dout` and `-dout`.">;

def Autodiff_MulOp : Autodiff_BinaryOp<"mul", "Number", "`x * y`",
    "`dout * y` and `dout * x`.", [Commutative]> {
  let hasFolder = 1;
}

def Autodiff_DivOp : Autodiff_BinaryOp<"div", "Number", "`x / y`",
    "`dout / y` and `-dout * x / y^2`."> {
  let details = "Integers truncate, and their division by zero is an error.";
  let hasFolder = 1;
}

def Autodiff_PowOp : Autodiff_BinaryOp<"pow", "Number",
    "`x` to the power `y`",
    "`dout * y * x^(y - 1)` and `dout * out * log(x)`."> {
  let details = [{
    A negative power of an integer is an error. The gradient is 0 in `x` where
    `y` is 0, and in `y` where `x` is 0.
  }];
}

def Autodiff_Atan2Op : Autodiff_BinaryOp<"atan2", "Float",
    "The angle of the point with ordinate `x` and abscissa `y`",
    "`dout * y / (x^2 + y^2)` and `-dout * x / (x^2 + y^2)`.">;

def Autodiff_HypotOp : Autodiff_BinaryOp<"hypot", "Float",
    "`sqrt(x^2 + y^2)`, without overflow or underflow",
    "`dout * x / out` and `dout * y / out`, and 0 at the origin.">;

def Autodiff_MaximumOp : Autodiff_BinaryOp<"maximum", "Ordered",
    "The larger, or NaN if either is",
    "`dout` in the larger. A tie shares it.">;

def Autodiff_MinimumOp : Autodiff_BinaryOp<"minimum", "Ordered",
    "The smaller, or NaN if either is",
    "`dout` in the smaller. A tie shares it.">;

def Autodiff_FmaxOp : Autodiff_BinaryOp<"fmax", "Ordered",
    "The larger, ignoring a NaN",
    "`dout` in the one returned, which is `x` in a tie.">;

def Autodiff_FminOp : Autodiff_BinaryOp<"fmin", "Ordered",
    "The smaller, ignoring a NaN",
    "`dout` in the one returned, which is `x` in a tie.">;

def Autodiff_MulNoNanOp : Autodiff_BinaryOp<"mul_no_nan", "Inexact",
    "`x * y`, and 0 where `y` is 0",
    "As for `mul`. Where `y` is 0, a non-finite `x` counts as 0.">;

def Autodiff_DivNoNanOp : Autodiff_BinaryOp<"div_no_nan", "Inexact",
    "`x / y`, and 0 where `y` is 0", "As for `div`, and 0 where `y` is 0.">;

def Autodiff_XlogyOp : Autodiff_BinaryOp<"xlogy", "Float",
    "`x * log(y)`, and 0 where `x` is 0 and `y` is not NaN",
    "`dout * log(y)` and `dout * x / y`, and 0 at (0, 0).">;

def Autodiff_LogaddexpOp : Autodiff_BinaryOp<"logaddexp", "Float",
    "`log(exp(x) + exp(y))`, without overflow",
    "`dout * exp(x - out)` and `dout * exp(y - out)`, and 0 for -inf.">;

def Autodiff_NextAfterOp : Autodiff_BinaryOp<"next_after", "Float",
    "The float next to `x` in the direction of `y`",
    "`dout` in `x`, and zero in `y`.">;

//===----------------------------------------------------------------------===//
// More operands
//===----------------------------------------------------------------------===//

def Autodiff_SelectOp : Autodiff_ElementwiseOp<"select",
    ["condition", "x", "y"], "",
    "`x` where `condition`, of `i1`, is true, and otherwise `y`",
    "`dout` in the one selected.">;

def Autodiff_ClampOp : Autodiff_ElementwiseOp<"clamp", ["x", "low", "high"],
    "Real", "`low` where `x < low`, else `high` where `x > high`, else `x`",
    "`dout` in the one returned, which is `x` at a bound.">;

def Autodiff_LerpOp : Autodiff_ElementwiseOp<"lerp",
    ["start", "end", "weight"], "Inexact", "`start + weight * (end - start)`",
    "That of the formula.">;

def Autodiff_AddcmulOp : Autodiff_ElementwiseOp<"addcmul",
    ["x", "a", "b", "value"], "Number", "`x + value * a * b`",
    "That of the formula.">;

def Autodiff_AddcdivOp : Autodiff_ElementwiseOp<"addcdiv",
    ["x", "a", "b", "value"], "Inexact", "`x + value * a / b`",
    "That of the formula.">;

def Autodiff_RatioOp : Autodiff_Op<"ratio", [BroadcastingElementwise]> {
  let summary = "The product of `terms`, of which the last `divisors` divide";
  let elementTypes = "Inexact";
  let details = [{
    The terms broadcast. Their exponents are summed apart from their
    significands, so the result overflows or underflows only if the exact one
    does. The gradient of `x / y` in `y` is
    `-ratio(dout, x, y, y, divisors = 2)`.
  }];
  let gradient = "That of the formula, which is a `ratio` too.";
  let arguments = (ins Autodiff_Values:$terms, Autodiff_I64Or<"0">:$divisors);
  let results = (outs Autodiff_Value:$result);
}

//===----------------------------------------------------------------------===//
// Predicates
//===----------------------------------------------------------------------===//

let yields = "Bool" in {
  def Autodiff_EqOp : Autodiff_BinaryOp<"eq", "Any", "`x == y`">;
  def Autodiff_NeOp : Autodiff_BinaryOp<"ne", "Any", "`x != y`">;
  def Autodiff_LtOp : Autodiff_BinaryOp<"lt", "Ordered", "`x < y`">;
  def Autodiff_LeOp : Autodiff_BinaryOp<"le", "Ordered", "`x <= y`">;
  def Autodiff_GtOp : Autodiff_BinaryOp<"gt", "Ordered", "`x > y`">;
  def Autodiff_GeOp : Autodiff_BinaryOp<"ge", "Ordered", "`x >= y`">;
  def Autodiff_IsNanOp : Autodiff_UnaryOp<"is_nan", "Inexact",
      "Whether `x`, or a part of it, is NaN">;
  def Autodiff_IsFiniteOp : Autodiff_UnaryOp<"is_finite", "Inexact",
      "Whether `x` is neither infinite nor NaN">;
}

def Autodiff_LogicalAndOp : Autodiff_BinaryOp<"logical_and", "Bool",
    "`x` and `y`">;

def Autodiff_LogicalOrOp : Autodiff_BinaryOp<"logical_or", "Bool",
    "`x` or `y`">;

def Autodiff_LogicalNotOp : Autodiff_UnaryOp<"logical_not", "Bool", "Not `x`">;

#endif // AUTODIFF_IR_ELEMENTWISEOPS_TD
