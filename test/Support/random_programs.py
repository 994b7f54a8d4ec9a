"""Makes random programs: graphs of nodes that each have MLIR text and a meaning in NumPy.

Every meaning extends to complex numbers as an analytic function that chooses its branch by the real
part. So the imaginary part of f(x + ihd) / h is the derivative along d, with no cancellation.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from floats import FORMATS

# Extents: around the edges of vectors and tiles, and enough to be split over threads.
SMALL = [1, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33]
LARGE = [63, 64, 65, 100, 129, 256, 300, 1025, 70001]
MOST_ELEMENTS = 300_000
MOST_RANK = 4


class Unsuitable(Exception):
    """An op does not apply to the operands that were drawn, or is too sensitive to rounding."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass(eq=False)
class Node:
    """An input, or an op. In `text`, {r} is the result, {0} an operand, and {t0} its type."""

    value: np.ndarray
    type: str
    operands: list = field(default_factory=list)
    text: str | Callable = ""
    meaning: Callable | None = None

    @property
    def shape(self):
        return self.value.shape

    @property
    def rank(self):
        return self.value.ndim


def walk(results, known=()):
    """The nodes that `results` need, operands first, without looking into those `known`."""
    order = {}

    def visit(node):
        if node not in order and node not in known:
            for operand in node.operands:
                visit(operand)
            order[node] = None

    for result in results:
        visit(result)
    return list(order)


def evaluate(results, values, disturb=np.asarray):
    """The values of `results`, given those of the inputs. `disturb` may imitate rounding."""
    values = dict(values)
    for node in walk(results, values):
        values[node] = disturb(np.asarray(node.meaning(*(values[x] for x in node.operands))))
    return [values[result] for result in results]


def emit(results, names, prefix="%v"):
    """The text that computes `results` from the nodes in `names`, to which it adds."""
    lines = []
    for i, node in enumerate(walk(results, names)):
        name = names[node] = f"{prefix}{i}"
        operands = [names[x] for x in node.operands]
        if callable(node.text):
            lines += node.text(name, operands)
        else:
            types = {f"t{i}": x.type for i, x in enumerate(node.operands)}
            lines += node.text.format(*operands, r=name, t=node.type, **types).splitlines()
    return lines


def is_function(line):
    """Whether a line of `emit` is a whole function, which belongs at the top of the module."""
    return line.lstrip().startswith("func.func")


def repeated(step):
    def loop(count, x, *others):
        for _ in range(count):
            x = step(x, *others)
        return x

    return loop


def log_sum_exp(x, axes):
    top = x.real.max(axes, keepdims=True)
    return top + np.log(np.exp(x - top).sum(axes, keepdims=True))


SMOOTH = {
    "neg": np.negative,
    "square": np.square,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "exp": np.exp,
    "atan": np.arctan,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.log(1 + np.exp(x)),
    "stop_gradient": np.real,
}
OF_POSITIVES = {"sqrt": np.sqrt, "log": np.log, "rsqrt": lambda x: 1 / np.sqrt(x)}
ARITHMETIC = {"add": np.add, "sub": np.subtract, "mul": np.multiply}


class Generator:
    """Each method named `add_*` applies one kind of op to the node `x`."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.element = self.pick(FORMATS, [1, 1, 3, 3])
        self.format = FORMATS[self.element]
        # Long sums would overflow f16.
        self.large = self.chance(0.35) and self.element != "f16"
        self.extents = SMALL + (LARGE * 2 if self.large else [])
        self.extents += [0] * 6 if self.chance(0.1) else []
        # Extents are all static, all dynamic, dynamic by their value, or dynamic by chance.
        styles = [lambda n: False, lambda n: True, lambda n: n % 2, lambda n: self.chance(0.5)]
        self.is_dynamic = self.pick(styles, [4, 2, 2, 1])
        self.depth = 0
        self.nodes = []

    def generate(self, least_steps, most_steps):
        """Returns the results of a new program."""
        rank = self.pick([1, 2, 3, 4], [2, 5, 3, 1])
        shape = self.draw_shape(rank, 50_000 * self.large)
        self.grow(self.input(shape), self.rng.integers(least_steps, most_steps + 1))
        used = {x for node in self.nodes for x in node.operands}
        ops = [node for node in self.nodes if node.operands]
        return [node for node in ops if node not in used or self.chance(0.1)]

    def grow(self, last, count):
        """Adds `count` ops, mostly in a chain from `last`, and returns its end."""
        weights = {"unary": 6, "extreme": 2, "binary": 10, "reduction": 5, "matmul": 3, "transpose": 2}
        weights["loop"] = weights["branch"] = 0 if self.depth > 1 else 1.5 / (1 + 2 * self.depth)
        kinds = [name[4:] for name in dir(self) if name.startswith("add_")]
        while count:
            before, depth = list(self.nodes), self.depth
            kind = self.pick(kinds, [weights.get(kind, 1) for kind in kinds])
            try:
                with np.errstate(all="ignore"):
                    last = getattr(self, f"add_{kind}")(last if self.chance(0.75) else self.any())
                count -= 1
            except Unsuitable:
                self.nodes, self.depth = before, depth
        return last

    def total(self, nodes):
        """The sum of the sums of `nodes`."""
        sums = [self.op("reduce_sum", [x], np.sum, bounded=False) for x in nodes]
        while len(sums) > 1:
            sums.append(self.op("add", [sums.pop(), sums.pop()], np.add, bounded=False))
        return sums[0]

    # Drawing

    def chance(self, probability):
        return self.rng.random() < probability

    def pick(self, choices, weights=None):
        choices = list(choices)
        require(choices)
        return choices[
            self.rng.choice(len(choices), p=weights and np.divide(weights, sum(weights)))
        ]

    def any(self, suits=lambda node: True):
        return self.pick(filter(suits, self.nodes))

    def axis(self, x):
        return self.pick(range(-x.rank, x.rank))

    def draw_shape(self, rank, least=0):
        while True:
            shape = tuple(self.pick(self.extents) for _ in range(rank))
            if least <= math.prod(max(n, 1) for n in shape) <= MOST_ELEMENTS:
                return shape

    def partner(self, x):
        """A node, old or new, that broadcasts with `x`."""

        def broadcasts(y):
            pairs = list(itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1))
            fits = math.prod(map(max, pairs)) <= MOST_ELEMENTS
            return fits and all(m == n or 1 in (m, n) for m, n in pairs)

        if self.chance(0.5):
            return self.any(broadcasts)
        shape = x.shape[self.pick(range(x.rank + 1)) if self.chance(0.4) else 0 :]
        shape = [self.pick(SMALL) if n == 1 else n for n in shape]
        y = self.input([1 if self.chance(0.3) else n for n in shape])
        require(broadcasts(y))
        return y

    # Making nodes

    def type_of(self, shape, element=None):
        extents = "".join("?x" if self.is_dynamic(n) else f"{n}x" for n in shape)
        return f"tensor<{extents}{element or self.element}>"

    def input(self, shape, scale=1):
        require(math.prod(shape) <= MOST_ELEMENTS)
        value = self.format.round(scale * self.rng.normal(size=shape)).astype(float)
        self.nodes.append(Node(value, self.type_of(shape)))
        return self.nodes[-1]

    def indices(self, shape, extent):
        require(extent > 0)
        bits = self.pick([32, 64])
        value = np.asarray(self.rng.integers(-extent, extent, shape), f"int{bits}")
        return Node(value, self.type_of(shape, f"i{bits}"))

    def node(self, text, operands, meaning, result_type=None, bounded=True):
        value = np.asarray(meaning(*(x.value for x in operands)))
        require(value.size <= MOST_ELEMENTS and value.ndim <= MOST_RANK)
        require(not bounded or np.abs(value).max(initial=0) < 100)
        result_type = result_type or self.type_of(value.shape)
        self.nodes.append(Node(value, result_type, operands, text, meaning))
        return self.nodes[-1]

    def op(self, name, operands, meaning, *attributes, bounded=True):
        positions = range(len(operands))
        arguments = ", ".join([*(f"{{{i}}}" for i in positions), *filter(None, attributes)])
        types = ", ".join(f"{{t{i}}}" for i in positions)
        text = f"{{r}} = autodiff.{name} {arguments} : {types} -> {{t}}"
        return self.node(text, operands, meaning, bounded=bounded)

    def side(self, gap, ties=True):
        """The sign of `gap`, which rounding must not be able to change."""
        if not np.iscomplexobj(gap):
            near = np.abs(gap) < min(1000 * self.format.eps, 0.2)
            require(not (near & (gap != 0) if ties else near).any())
        return np.sign(np.real(gap))

    # Elementwise ops

    def add_unary(self, x):
        name = self.pick(SMOOTH)
        return self.op(name, [x], SMOOTH[name])

    def add_unary_of_positive(self, x):
        name = self.pick(OF_POSITIVES)
        return self.op(name, [self.positive(x)], OF_POSITIVES[name])

    def positive(self, x):
        text = f"{{r}}_c = arith.constant 0.5 : {self.element}\n"
        text += f"{{r}} = autodiff.add {{0}}, {{r}}_c : {{t0}}, {self.element} -> {{t}}"
        return self.node(text, [self.op("square", [x], np.square)], lambda x: x + 0.5)

    def add_binary(self, x):
        name, y = self.pick([*ARITHMETIC, "div"], [3, 2, 4, 1]), self.partner(x)
        if name == "div":
            return self.op(name, [x, self.positive(y)], np.divide)
        return self.op(name, self.pick([[x, y], [y, x]]), ARITHMETIC[name])

    def add_upstream_binary(self, x):
        name, y = self.pick(ARITHMETIC), self.any(lambda y: (y.shape, y.type) == (x.shape, x.type))
        text = f"{{r}} = arith.{name}f {{0}}, {{1}} : {{t}}"
        return self.node(text, [x, y], ARITHMETIC[name], x.type)

    def add_kink(self, x):
        name = self.pick(["relu", "abs", "maximum", "minimum"])
        if name == "relu":
            return self.op(name, [x], lambda x: x * (self.side(x) > 0))
        if name == "abs":
            return self.op(name, [x], lambda x: x * self.side(x))

        def choose(x, y):
            share = (1 + self.side(x - y if name == "maximum" else y - x)) / 2
            return share * x + (1 - share) * y

        return self.op(name, [x, self.partner(x)], choose)

    def add_select(self, x):
        y = self.partner(x)
        z = self.op("sin", [y], np.sin)
        flags = self.type_of(np.broadcast_shapes(x.shape, y.shape), "i1")
        text = f"{{r}}_c = autodiff.lt {{0}}, {{1}} : {{t0}}, {{t1}} -> {flags}\n"
        text += f"{{r}} = autodiff.select {{r}}_c, {{0}}, {{2}} : {flags}, {{t0}}, {{t2}} -> {{t}}"
        return self.node(
            text, [x, y, z], lambda x, y, z: np.where(self.side(x - y, False) < 0, x, z)
        )

    # Reductions

    def add_reduction(self, x):
        axes = tuple(self.rng.permutation(x.rank)[: self.pick([1, 2, 4], [4, 1, 1])].tolist())
        name = self.pick(["reduce_sum", "reduce_mean", "reduce_max", "logsumexp"], [3, 3, 1, 1])
        keep = self.chance(0.6)
        require(axes and (name == "reduce_sum" or all(x.shape[axis] for axis in axes)))

        def reduce(x):
            if name == "reduce_max":
                largest = self.side(x - x.real.max(axes, keepdims=True)) == 0
                # All are equal, so only the imaginary parts need their mean.
                r = x.real.max(axes, keepdims=True)
                if np.iscomplexobj(x):
                    r = r + 1j * x.imag.mean(axes, keepdims=True, where=largest)
            elif name == "logsumexp":
                r = log_sum_exp(x, axes)
            else:
                r = getattr(x, name.removeprefix("reduce_"))(axes, keepdims=True)
            return r if keep else r.squeeze(axes)

        return self.op(name, [x], reduce, f"axes = {list(axes)}", "keep_dims" * keep)

    def add_softmax(self, x):
        axis, name = self.axis(x), self.pick(["softmax", "log_softmax"])
        require(x.shape[axis])
        finish = np.exp if name == "softmax" else np.asarray
        return self.op(name, [x], lambda x: finish(x - log_sum_exp(x, axis)), f"axis = {axis}")

    def add_cumsum(self, x):
        axis, reverse = self.axis(x), self.chance(0.5)

        def sums(x):
            return np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)

        return self.op("cumsum", [x], sums, f"axis = {axis}", "reverse" * reverse)

    def add_matmul(self, x):
        require(x.rank >= 2)
        adjoints, first = [self.chance(0.3), self.chance(0.3)], self.chance(0.7)
        # Which axis of each operand is summed over.
        summed = [-2 if adjoints[0] else -1, -1 if adjoints[1] else -2][:: 1 if first else -1]
        depth = x.shape[summed[0]]
        shape = [*(x.shape[:-2] if self.chance(0.5) else ()), *[self.pick(self.extents)] * 2]
        shape[summed[1]] = depth
        reuse = x.shape[summed[1]] == depth and self.chance(0.3)
        require(x.value.size * (max(x.shape) if reuse else max(shape)) < 1e8)
        y = x if reuse else self.input(shape, max(depth, 1) ** -0.5)
        require(math.prod(x.shape[:-2]) * x.shape[-3 - summed[0]] * y.shape[-3 - summed[1]] < 1e6)

        def product(a, b):
            return (a.mT if adjoints[0] else a) @ (b.mT if adjoints[1] else b)

        flags = "adjoint_a" * adjoints[0], "adjoint_b" * adjoints[1]
        return self.op("matmul", [x, y] if first else [y, x], product, *flags)

    # Shapes and indexing

    def add_transpose(self, x):
        require(x.rank >= 2)
        order = self.rng.permutation(x.rank).tolist()
        return self.op("transpose", [x], lambda x: x.transpose(order), f"permutation = {order}")

    def add_reshape(self, x):
        require(x.value.size)
        left, shape = x.value.size, []
        for _ in range(self.pick(range(3))):
            shape.append(self.pick(n for n in [*x.shape, 1, 2, 3, 4, 5] if left % n == 0))
            left //= shape[-1]
        shape.insert(self.pick(range(len(shape) + 1)), self.pick([left, -1]))
        extents = f"tensor<{len(shape)}xi64>"
        text = f"{{r}}_c = arith.constant dense<{shape}> : {extents}\n"
        text += f"{{r}} = autodiff.reshape {{0}}, {{r}}_c : {{t0}}, {extents} -> {{t}}"
        return self.node(text, [x], lambda x: x.reshape(shape))

    def add_expand_dims(self, x):
        axis = self.pick(range(x.rank + 1))
        return self.op("expand_dims", [x], lambda x: np.expand_dims(x, axis), f"axis = {axis}")

    def add_broadcast(self, x):
        y = self.partner(x)
        require(np.broadcast_shapes(x.shape, y.shape) == x.shape and x.rank)
        extents = f"tensor<{x.rank}xi64>"
        text = "{r}_c = autodiff.shape_of {0} : {t0}\n"
        text += f"{{r}} = autodiff.broadcast_to {{1}}, {{r}}_c : {{t1}}, {extents} -> {{t}}"
        return self.node(text, [x, y], lambda x, y: np.broadcast_to(y, x.shape))

    def add_slice(self, x):
        axis, step = self.axis(x), self.pick([1, 1, 1, 2, 3, -1, -2])
        ends = [self.pick([0, 1, 2]), x.shape[axis] + self.pick([-2, -1, 0, 1])]
        start, stop = ends if step > 0 else ends[::-1]
        taken = np.arange(x.shape[axis])[start:stop:step]
        require(taken.size or 0 in self.extents)
        attributes = f"axis = {axis}, start = {start}, stop = {stop}, step = {step}"
        return self.op("slice", [x], lambda x: x.take(taken, axis), attributes)

    def add_pad(self, x):
        require(x.rank)
        low, high = self.rng.choice([0, 0, 1, 2, 5], (2, x.rank)).tolist()
        widths = list(zip(low, high, strict=True))

        def pad(x, value):
            return np.where(np.pad(np.ones(x.shape, bool), widths), np.pad(x, widths), value)

        return self.op("pad", [x, self.input(())], pad, f"low = {low}, high = {high}")

    def add_concat(self, x):
        axis = self.axis(x)
        others = list(np.delete(x.shape, axis))
        y = self.any(lambda y: y.rank == x.rank and list(np.delete(y.shape, axis)) == others)
        return self.op("concat", [y, x], lambda *xs: np.concatenate(xs, axis), f"axis = {axis}")

    def add_roll(self, x):
        axis, shift = self.axis(x), self.pick([-19, -2, -1, 1, 3])
        if self.chance(0.3):
            return self.op("reverse", [x], lambda x: np.flip(x, axis), f"axes = [{axis}]")
        attributes = f"shifts = [{shift}], axes = [{axis}]"
        return self.op("roll", [x], lambda x: np.roll(x, shift, axis), attributes)

    def add_gather(self, x):
        axis = self.axis(x)
        at = self.indices(self.draw_shape(self.pick([0, 1, 1, 2])), x.shape[axis])
        require(x.value.size // x.shape[axis] * at.value.size <= MOST_ELEMENTS)
        return self.op("gather", [x, at], lambda x, at: x.take(at, axis), f"axis = {axis}")

    def add_take_along_axis(self, x):
        axis, shape = self.axis(x), list(x.shape)
        shape[axis] = self.pick([1, 1, 3])
        operands = [x, self.indices(shape, x.shape[axis])]
        take = lambda x, at: np.take_along_axis(x, at, axis)
        return self.op("take_along_axis", operands, take, f"axis = {axis}")

    def add_index_add(self, x):
        axis, shape = self.axis(x), list(x.shape)
        shape[axis] = shape[axis] if self.chance(0.5) else self.pick(SMALL)
        into = self.any(lambda y: list(y.shape) == shape) if self.chance(0.5) else self.input(shape)

        def add(into, at, x):
            result = into.astype(np.result_type(into, x))
            np.add.at(np.moveaxis(result, axis, 0), at, np.moveaxis(x, axis, 0))
            return result

        at = self.indices([x.shape[axis]], shape[axis])
        return self.op("index_add", [into, at, x], add, f"axis = {axis}")

    def add_move_block(self, x):
        """Overwrites one block of `x` with another, which it may overlap."""
        require(x.rank and x.value.size)
        sizes = [self.pick([1, n, (n + 1) // 2]) for n in x.shape]
        source, target = self.rng.integers(np.subtract(x.shape, sizes) + 1, size=(2, x.rank))
        block = f"tensor<{''.join(f'{n}x' for n in sizes)}{self.element}>"
        rest = f"{sizes} {[1] * x.rank}"
        text = f"{{r}}_c = tensor.extract_slice {{0}}{source.tolist()} {rest} : {{t}} to {block}\n"
        text += f"{{r}} = tensor.insert_slice {{r}}_c into {{0}}{target.tolist()} {rest}"

        def move(x):
            result = x.copy()
            result[*map(slice, target, target + sizes)] = x[*map(slice, source, source + sizes)]
            return result

        return self.node(f"{text} : {block} into {{t}}", [x], move, x.type)

    def add_flatten(self, x):
        require(x.rank >= 2)
        extent = "?" if "?" in x.type else x.value.size
        text = f"{{r}} = tensor.collapse_shape {{0}} [{list(range(x.rank))}] : {{t0}} into {{t}}"
        return self.node(text, [x], np.ravel, f"tensor<{extent}x{self.element}>")

    def add_set_element(self, x):
        """Overwrites an element of `x` with one of any tensor, which may be an earlier version of it."""
        y = self.any(lambda y: y.value.size)
        require(x.value.size)
        target, source = (tuple(self.rng.integers(n) for n in v.shape) for v in (x, y))
        lines = [f"{{r}}_{i} = arith.constant {i} : index" for i in sorted({*target, *source})]
        target_text, source_text = (", ".join(f"{{r}}_{i}" for i in at) for at in (target, source))
        lines.append(f"{{r}}_e = tensor.extract {{1}}[{source_text}] : {{t1}}")
        lines.append(f"{{r}} = tensor.insert {{r}}_e into {{0}}[{target_text}] : {{t}}")

        def overwrite(x, y):
            result = np.array(x, np.result_type(x, y))
            result[target] = y[source]
            return result

        return self.node("\n".join(lines), [x, y], overwrite, x.type)

    # Control flow

    def region(self, x):
        """Makes a function of something like `x`, and of outer nodes, whose result is like `x`.

        Returns those outer nodes, the function, and a function that gives its text.
        """
        outer, state = list(self.nodes), Node(x.value, x.type)
        self.nodes.append(state)
        self.depth += 1
        y = self.grow(state, self.rng.integers(1, 5))
        self.depth -= 1
        require(y.shape == x.shape or y.rank == 0)
        y = self.op("tanh", [y], np.tanh)
        y = self.node(
            "{r} = autodiff.sub {0}, {1} : {t0}, {t1} -> {t}", [y, state], np.subtract, x.type
        )
        inside = [node for node in walk([y], outer) if node.operands]
        captured = list({a: None for n in inside for a in n.operands if a not in [*inside, state]})
        self.nodes = outer

        def function(*values):
            return evaluate([y], dict(zip([state, *captured], values, strict=True)))[0]

        def text(prefix, *operands):
            names = dict(zip([state, *captured], operands, strict=True))
            lines = [*emit([y], names, f"{prefix}_"), f"scf.yield {names[y]} : {x.type}"]
            return [f"  {line}" for line in lines]

        return captured, function, text

    def add_loop(self, x):
        captured, step, body = self.region(x)
        count = Node(np.asarray(self.pick([0, 1, 2, 3, 5])), "index")
        attributes = " {autodiff.checkpoints = 2}" * self.chance(0.2)

        def text(r, operands):
            return [
                f"{r}_c0 = arith.constant 0 : index",
                f"{r}_c1 = arith.constant 1 : index",
                f"{r} = scf.for {r}_i = {r}_c0 to {operands[0]} step {r}_c1"
                f" iter_args({r}_x = {operands[1]}) -> {x.type} {{",
                *body(r, f"{r}_x", *operands[2:]),
                f"}}{attributes}",
            ]

        return self.node(text, [count, x, *captured], repeated(step), x.type)

    def add_edited_loop(self, x):
        """A loop whose result is updated, perhaps through a view, and may be used whole too."""
        require(self.depth < 2)
        y = self.add_loop(x)
        view = self.pick([lambda y: y, self.add_flatten, self.add_reshape, self.add_slice, self.add_transpose])
        return self.pick([self.add_set_element, self.add_move_block, self.add_index_add])(view(y))

    def add_branch(self, x):
        captured, then, body = self.region(x)
        taken = Node(np.asarray(self.chance(0.7)), "i1")

        def text(r, operands):
            otherwise = ["} else {", f"  scf.yield {operands[1]} : {x.type}", "}"]
            return [
                f"{r} = scf.if {operands[0]} -> {x.type} {{",
                *body(r, *operands[1:]),
                *otherwise,
            ]

        branch = lambda taken, x, *others: then(x, *others) if taken else x
        return self.node(text, [taken, x, *captured], branch, x.type)
