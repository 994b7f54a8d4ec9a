"""The four float types, with bf16 held in float32 as the tools hold it."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Format:
    dtype: type
    digits: int

    @property
    def eps(self):
        return 2.0 ** (1 - self.digits)

    @property
    def most_exponent(self):
        return np.finfo(self.dtype).maxexp - 1

    @property
    def least_normal_exponent(self):
        return np.finfo(self.dtype).minexp

    @property
    def least_exponent(self):
        return self.least_normal_exponent + 1 - self.digits

    @property
    def tiny(self):
        return 2.0**self.least_normal_exponent

    @property
    def largest(self):
        return (2 - self.eps) * 2.0**self.most_exponent

    def round(self, x):
        """The nearest finite numbers of the type, as an array of `dtype`."""
        x = np.clip(np.asarray(x, float), -self.largest, self.largest)
        unit = np.ldexp(1.0, np.maximum(np.frexp(x)[1] - self.digits, self.least_exponent))
        return np.asarray(np.rint(x / unit) * unit, self.dtype)


FORMATS = {"f16": Format(np.float16, 11), "bf16": Format(np.float32, 8), "f32": Format(np.float32, 24), "f64": Format(np.float64, 53)}
