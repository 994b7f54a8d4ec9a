//===- SpecialOps.td - Special functions -------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_SPECIALOPS_TD
#define AUTODIFF_IR_SPECIALOPS_TD

include "autodiff/IR/Base.td"

def Autodiff_ErfinvOp : Autodiff_UnaryOp<"erfinv", "Float", "The inverse of `erf`",
    "`dout * sqrt(pi) / 2 * exp(out^2)`.">;
def Autodiff_LogitOp : Autodiff_UnaryOp<"logit", "Float", "`log(x / (1 - x))`",
    "`dout / (x * (1 - x))`, and 0 where `x` is clamped."> {
  let details = "With `eps`, `x` is first clamped to `[eps, 1 - eps]`.";
  let attributes = (ins Autodiff_OptionalF64:$eps);
}
def Autodiff_SincOp : Autodiff_UnaryOp<"sinc", "Inexact",
    "`sin(pi * x) / (pi * x)`, and 1 at 0", "That of the function, at 0 too.",
    [Composite]>;

def Autodiff_LgammaOp : Autodiff_UnaryOp<"lgamma", "Float", "`log(abs(gamma(x)))`",
    "`dout * digamma(x)`.">;
def Autodiff_DigammaOp : Autodiff_UnaryOp<"digamma", "Float",
    "The derivative of `lgamma`", "`dout * polygamma(x, n = 1)`.">;
def Autodiff_PolygammaOp : Autodiff_UnaryOp<"polygamma", "Float",
    "Derivative `n` of `digamma`, for `n` from 0 to 150",
    "`dout * polygamma(x, n + 1)`."> {
  let attributes = (ins Autodiff_I64:$n);
  let definitions = "";
}

def Autodiff_IgammaOp : Autodiff_ElementwiseOp<"igamma", ["a", "x"], "Float",
    "The regularized lower incomplete gamma function",
    "`dout * igamma_slope(a, x)` and `dout * x^(a - 1) * exp(-x) / gamma(a)`.">;
def Autodiff_IgammacOp : Autodiff_ElementwiseOp<"igammac", ["a", "x"], "Float",
    "`1 - igamma(a, x)`, accurate where that is small", "Minus that of `igamma`.">;
def Autodiff_IgammaSlopeOp : Autodiff_ElementwiseOp<"igamma_slope", ["a", "x"],
    "Float", "The derivative of `igamma` in `a`",
    "The derivative in `x`. One in `a` is an error.">;
def Autodiff_BetaincOp : Autodiff_ElementwiseOp<"betainc", ["a", "b", "x"], "Float",
    "The regularized incomplete beta function",
    "By `betainc_slope`, and `dout * x^(a - 1) * (1 - x)^(b - 1) / beta(a, b)`.">;
def Autodiff_BetaincSlopeOp : Autodiff_ElementwiseOp<"betainc_slope",
    ["a", "b", "x"], "Float",
    "The derivative of `betainc` in `a`, or with `in_b` in `b`",
    "The derivative in `x`. One in `a` or `b` is an error."> {
  let attributes = (ins Autodiff_Flag:$in_b);
}

class Autodiff_BesselOp<string name, string text, string derivative>
    : Autodiff_UnaryOp<"bessel_" # name, "Float", text, derivative>;

def Autodiff_BesselJ0Op : Autodiff_BesselOp<"j0",
    "The Bessel function of the first kind and order 0", "`-dout * j1(x)`.">;
def Autodiff_BesselJ1Op : Autodiff_BesselOp<"j1", "That of order 1",
    "`dout * (j0(x) - out / x)`, and `dout / 2` at 0.">;
def Autodiff_BesselY0Op : Autodiff_BesselOp<"y0",
    "The Bessel function of the second kind and order 0", "`-dout * y1(x)`.">;
def Autodiff_BesselY1Op : Autodiff_BesselOp<"y1", "That of order 1",
    "`dout * (y0(x) - out / x)`.">;
def Autodiff_BesselI0Op : Autodiff_BesselOp<"i0",
    "The modified Bessel function of the first kind and order 0", "`dout * i1(x)`.">;
def Autodiff_BesselI1Op : Autodiff_BesselOp<"i1", "That of order 1",
    "`dout * (i0(x) - out / x)`, and `dout / 2` at 0.">;
def Autodiff_BesselI0eOp : Autodiff_BesselOp<"i0e", "`i0(x) * exp(-abs(x))`",
    "`dout * (i1e(x) - sign(x) * out)`.">;
def Autodiff_BesselI1eOp : Autodiff_BesselOp<"i1e", "`i1(x) * exp(-abs(x))`",
    "`dout * (i0e(x) - out / x - sign(x) * out)`, and `dout / 2` at 0.">;
def Autodiff_BesselK0Op : Autodiff_BesselOp<"k0",
    "The modified Bessel function of the second kind and order 0", "`-dout * k1(x)`.">;
def Autodiff_BesselK1Op : Autodiff_BesselOp<"k1", "That of order 1",
    "`-dout * (k0(x) + out / x)`.">;
def Autodiff_BesselK0eOp : Autodiff_BesselOp<"k0e", "`k0(x) * exp(x)`",
    "`dout * (out - k1e(x))`.">;
def Autodiff_BesselK1eOp : Autodiff_BesselOp<"k1e", "`k1(x) * exp(x)`",
    "`dout * (out - k0e(x) - out / x)`.">;

#endif // AUTODIFF_IR_SPECIALOPS_TD
