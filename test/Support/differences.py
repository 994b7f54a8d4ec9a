"""Finite differences of NumPy functions: the expectation that gradients are checked against."""

import numpy as np

# A larger gradient is checked along a few random directions, not element by element.
MOST_ELEMENTS = 64
RANDOM_DIRECTIONS = 8


def widen(value):
    """A float or complex value in double precision. Anything else is returned as it is."""
    array = np.asarray(value)
    if array.dtype.kind not in "fc":
        return value
    return array.astype(np.result_type(array, np.float64))


def inner(a, b):
    """The real inner product, under which a complex gradient is dL/dRe + i dL/dIm."""
    return np.vdot(widen(a), widen(b)).real


def random_like(rng, value):
    """Values of magnitude near 1 that every float type holds exactly."""

    def part():
        return rng.choice([-1, 1], np.shape(value)) * rng.integers(32, 96, np.shape(value)) / 64

    return np.asarray(part() + 1j * part() if np.iscomplexobj(value) else part())


def derivative(function, point, direction, step):
    """The derivative of `function(*point)` along `direction`, a dict by argument position."""

    def at(distance):
        moved = (x + distance * direction[i] if i in direction else x for i, x in enumerate(point))
        return function(*moved)

    return (8 * (at(step) - at(-step)) - (at(2 * step) - at(-2 * step))) / (12 * step)


def directions(rng, value):
    """Directions that tell a wrong gradient at `value` from the right one."""
    if np.size(value) > MOST_ELEMENTS:
        return [random_like(rng, value) for _ in range(RANDOM_DIRECTIONS)]
    units = [row.reshape(np.shape(value)) for row in np.eye(np.size(value))]
    return units + [1j * unit for unit in units] if np.iscomplexobj(value) else units
