# RUN: %python %s
"""`arith.truncf` rounds as its mode says, and its gradient is that of the plain conversion."""

import numpy as np
from floats import FORMATS
from harness import expect

MODES = {
    "to_nearest_even": np.rint,
    "downward": np.floor,
    "upward": np.ceil,
    "toward_zero": np.trunc,
    "to_nearest_away": lambda x: np.sign(x) * np.floor(abs(x) + 0.5),
}
rng = np.random.default_rng(0)


def get_unit(x, form):
    return np.ldexp(1.0, np.maximum(np.frexp(x)[1] - form.digits, form.least_exponent))


def narrow(x, form, mode):
    unit = get_unit(x, form)
    rounded = MODES[mode](x / unit) * unit
    # A mode that rounds toward zero on that side never overflows.
    stops = np.isfinite(x) & (abs(MODES[mode](np.sign(x) * 0.9)) == 0)
    return np.where(abs(rounded) > form.largest, np.sign(x) * np.where(stops, form.largest, np.inf), rounded)


for wide, name in ("f32", "f16"), ("f32", "bf16"), ("f64", "f32"), ("f64", "f16"), ("f64", "bf16"):
    form, source = FORMATS[name], FORMATS[wide]
    exact = form.round(2.0 ** rng.uniform(form.least_exponent, form.most_exponent, 40)).astype(float)
    exact = np.r_[exact, 0, 1, form.largest, 2.0**form.least_exponent]
    units = np.where(exact, get_unit(exact, form), 2.0**form.least_exponent)
    x = np.concatenate([exact + units * share for share in (0, 2.0**-10, 0.5 - 2.0**-10, 0.5, 0.75)])
    x = np.r_[source.round(np.r_[x, -x, source.largest]), np.inf, -np.inf, np.nan].astype(source.dtype)

    given, result = f"tensor<?x{wide}>", f"tensor<?x{name}>"
    types = ", ".join([result] * len(MODES))
    text = f"""func.func private @f(%x: {given}) -> {result} {{
      %y = arith.truncf %x upward : {given} to {result}
      return %y : {result}
    }}
    func.func @main(%x: {given}) -> ({types}, {given}) {{
      {" ".join(f"%{mode} = arith.truncf %x {mode} : {given} to {result}" for mode in MODES)}
      %y, %dx = autodiff.vjp @f(%x, %downward), wrt = [0] : ({given}, {result}) -> ({result}, {given})
      return {", ".join(f"%{mode}" for mode in MODES)}, %dx : {types}, {given}
    }}"""
    with np.errstate(invalid="ignore"):
        expected = {mode: narrow(x.astype(float), form, mode) for mode in MODES}
    expect(text, [x], [*expected.values(), expected["downward"]], rtol=0, atol=0)
