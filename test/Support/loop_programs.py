"""Random loops in which every trip touches a few elements, so that n trips should cost O(n).

A loop carries a matrix of n rows, a sequence of about n items and a sum. Each step of its body
adds MLIR, and a line of Python that does the same with NumPy.
"""

import random

import numpy as np

ITEM = "tensor<?xf64>"
SEQUENCE = f"!autodiff.seq<{ITEM}>"
WIDTH = 4


def tensor(rank, element="f64"):
    return f"tensor<{'?x' * rank}{element}>"


def refs(names):
    return ", ".join(f"%{name}" for name in names)


MATRIX = tensor(2)


def replaced(array, place, value):
    array = array.copy()
    array[place] = value
    return array


class Body:
    """Straight-line code on the matrix `s`, the trip `i`, and in a loop also `x`, `q` and `t`."""

    def __init__(self, program):
        self.program, self.rng = program, program.rng
        self.mlir, self.python = [], []
        # Every version of each so far. A read may take one that has since been updated.
        self.matrices, self.sequences, self.total = ["s"], ["q"], "t"

    def add(self, mlir, python):
        name = self.program.fresh()
        self.mlir.append(f"%{name} = {mlir}")
        self.python.append(f"{name} = {python}")
        return name

    def index(self, number):
        return self.add(f"arith.constant {number} : index", number)

    def extent(self, value, rank, axis):
        return self.add(f"tensor.dim %{value}, %{self.index(axis)} : {tensor(rank)}", f"{value}.shape[{axis}]")

    def position(self, extent):
        """One that moves with the trips."""
        shift = self.index(self.rng.randrange(5))
        moved = self.add(f"arith.addi %i, %{shift} : index", f"i + {shift}")
        return self.add(f"arith.remui %{moved}, %{extent} : index", f"{moved} % {extent}")

    def place(self, value, rank):
        return [self.position(self.extent(value, rank, axis)) for axis in range(rank)]

    def integers(self, indices, shape):
        entries = [self.add(f"arith.index_cast %{i} : index to i64", i) for i in indices]
        return self.add(f"tensor.from_elements {refs(entries)} : tensor<{shape}xi64>", f"({', '.join(entries)},)")

    def sum(self, value, written):
        whole = self.add(f"autodiff.reduce_sum %{value} : {written}", f"np.sum({value})")
        return self.add(f"tensor.extract %{whole}[] : tensor<f64>", whole)

    def sine(self, value):
        return self.add(f"math.sin %{value} : f64", f"np.sin({value})")

    def item(self, scalar):
        width = self.index(WIDTH)
        return self.add(f"tensor.splat %{scalar}[%{width}] : {ITEM}", f"np.full({width}, {scalar})")

    # Views. Each takes a tensor and its rank, and returns the same, or None if it does not apply.

    def transpose(self, v, rank):
        order = self.rng.sample(range(rank), rank)
        return self.add(f"autodiff.transpose %{v}, permutation = {order} : {tensor(rank)}", f"{v}.transpose({order})"), rank

    def reverse(self, v, rank):
        axis = self.rng.randrange(rank)
        return self.add(f"autodiff.reverse %{v}, axes = [{axis}] : {tensor(rank)}", f"np.flip({v}, {axis})"), rank

    def every_other(self, v, rank):
        axis = self.rng.randrange(rank)
        mlir = f"autodiff.slice %{v}, axis = {axis}, step = 2 : {tensor(rank)}"
        return self.add(mlir, f"{v}[{':, ' * axis}::2]"), rank

    def expand_dims(self, v, rank):
        axis = self.rng.randint(0, rank)
        mlir = f"autodiff.expand_dims %{v}, axis = {axis} : {tensor(rank)} -> {tensor(rank + 1)}"
        return self.add(mlir, f"np.expand_dims({v}, {axis})"), rank + 1

    def reshape(self, v, rank):
        shape = self.integers([self.extent(v, rank, rank - 1), self.index(-1)], 2)
        mlir = f"autodiff.reshape %{v}, %{shape} : {tensor(rank)}, tensor<2xi64> -> {MATRIX}"
        return self.add(mlir, f"{v}.reshape({shape})"), 2

    def tensor_reshape(self, v, rank):
        shape = self.integers([self.extent(v, rank, axis) for axis in reversed(range(rank))], rank)
        mlir = f"tensor.reshape %{v}(%{shape}) : ({tensor(rank)}, tensor<{rank}xi64>) -> {tensor(rank)}"
        return self.add(mlir, f"{v}.reshape({shape})"), rank

    def collapse_shape(self, v, rank):
        mlir = f"tensor.collapse_shape %{v} [{list(range(rank))}] : {tensor(rank)} into {tensor(1)}"
        return rank > 1 and (self.add(mlir, f"{v}.ravel()"), 1)

    def expand_shape(self, v, rank):
        if rank > 1:
            return None
        column = "tensor<?x1xf64>"
        mlir = f"tensor.expand_shape %{v} [[0, 1]] output_shape [%{self.extent(v, 1, 0)}, 1] : {tensor(1)} into {column}"
        wide = self.add(mlir, f"{v}[:, None]")
        return self.add(f"tensor.cast %{wide} : {column} to {MATRIX}", wide), 2

    def extract_slice(self, v, rank):
        sizes = [self.extent(v, rank, axis) for axis in range(rank)]
        axis, two = self.rng.randrange(rank), self.index(2)
        sizes[axis] = self.add(f"arith.ceildivui %{sizes[axis]}, %{two} : index", f"({sizes[axis]} + 1) // 2")
        mlir = f"tensor.extract_slice %{v}{[0] * rank} [{refs(sizes)}] {[1] * rank} : {tensor(rank)} to {tensor(rank)}"
        return self.add(mlir, f"{v}[{', '.join(f':{size}' for size in sizes)}]"), rank

    VIEWS = (transpose, reverse, every_other, expand_dims, reshape, tensor_reshape, collapse_shape, expand_shape, extract_slice)

    def read_matrix(self, v):
        """An element of up to three views of `v`."""
        rank = 2
        for _ in range(self.rng.randint(0, 3)):
            v, rank = self.rng.choice(self.VIEWS)(self, v, rank) or (v, rank)
        place = self.place(v, rank)
        element = f"{v}[{', '.join(place)}]"
        match self.rng.choice(["extract", "extract_slice", "gather_nd"]):
            case "extract":
                return self.add(f"tensor.extract %{v}[{refs(place)}] : {tensor(rank)}", element)
            case "extract_slice":
                one = f"tensor<{'1x' * rank}f64>"
                mlir = f"tensor.extract_slice %{v}[{refs(place)}] {[1] * rank} {[1] * rank} : {tensor(rank)} to {one}"
                return self.sum(self.add(mlir, element), one)
        mlir = f"autodiff.gather_nd %{v}, %{self.integers(place, f'1x{rank}')} : {tensor(rank)}, tensor<1x{rank}xi64>"
        return self.sum(self.add(mlir, element), "tensor<1xf64>")

    def update_matrix(self, value):
        s = self.matrices[-1]
        row, column = self.place(s, 2)
        match self.rng.choice(["insert", "insert_slice", "index_add", "flat"]):
            case "insert":
                mlir = f"tensor.insert %{value} into %{s}[%{row}, %{column}] : {MATRIX}"
                new = self.add(mlir, f"replaced({s}, ({row}, {column}), {value})")
            case "insert_slice":
                item, width = self.item(value), self.index(WIDTH)
                mlir = f"tensor.insert_slice %{item} into %{s}[%{row}, 0] [1, %{width}] [1, 1] : {ITEM} into {MATRIX}"
                new = self.add(mlir, f"replaced({s}, {row}, {item})")
            case "index_add":
                rows = self.add(f"tensor.splat %{value} : tensor<1x{WIDTH}xf64>", value)
                mlir = f"autodiff.index_add %{s}, %{self.integers([row], 1)}, %{rows} : {MATRIX}, tensor<1xi64>, tensor<1x{WIDTH}xf64>"
                new = self.add(f"{mlir} -> {MATRIX}", f"replaced({s}, {row}, {s}[{row}] + {rows})")
            case "flat":
                shape = [self.extent(s, 2, axis) for axis in (0, 1)]
                flat, _ = self.collapse_shape(s, 2)
                flat = self.add(f"tensor.insert %{value} into %{flat}[%{row}] : {ITEM}", f"replaced({flat}, {row}, {value})")
                mlir = f"tensor.expand_shape %{flat} [[0, 1]] output_shape [{refs(shape)}] : {ITEM} into {MATRIX}"
                new = self.add(mlir, f"{flat}.reshape({', '.join(shape)})")
        self.matrices.append(new)

    def slice(self, q, start, stop):
        bounds = [self.index(start), self.index(2**63 - 1 if stop is None else stop), self.index(1)]
        return self.add(f"autodiff.seq_slice %{q}, {refs(bounds)} : {SEQUENCE}, index, index, index", f"{q}[{start}:{stop}]")

    def length(self, q):
        return self.add(f"autodiff.seq_len %{q} : {SEQUENCE}", f"len({q})")

    def read_sequence(self, q):
        kind = self.rng.choice(["item", "item of a slice", "window"])
        if kind == "window":
            window = self.slice(q, *self.rng.choice([(-2, None), (0, 2), (1, 3)]))
            return self.sum(self.add(f"autodiff.seq_to_tensor %{window} : {SEQUENCE}", window), MATRIX)
        if kind == "item of a slice":
            q = self.slice(q, *self.rng.choice([(1, None), (0, -1)]))
        at = self.position(self.length(q))
        return self.sum(self.add(f"autodiff.seq_get %{q}, %{at} : {SEQUENCE}, index", f"{q}[{at}]"), ITEM)

    def update_sequence(self, value):
        """It never leaves the sequence shorter."""
        q, item = self.sequences[-1], self.item(value)
        if self.rng.random() < 0.4:
            q = self.slice(q, *self.rng.choice([(1, None), (0, -1)]))
            kind = self.rng.choice(["append", "concat", "insert"])
        else:
            kind = self.rng.choice(["append", "concat", "insert", "set"])
        match kind:
            case "append":
                new = self.add(f"autodiff.seq_append %{q}, %{item} : {SEQUENCE}, {ITEM}", f"{q} + [{item}]")
            case "concat":
                parts = self.rng.sample([q, self.add(f"autodiff.seq_make %{item} : {ITEM}", f"[{item}]")], 2)
                new = self.add(f"autodiff.seq_concat {refs(parts)} : {SEQUENCE}, {SEQUENCE}", " + ".join(parts))
            case "insert":
                at = self.index(self.rng.choice([0, 1, -1]))
                new = self.add(f"autodiff.seq_insert %{q}, %{at}, %{item} : {SEQUENCE}, index, {ITEM}", f"{q}[:{at}] + [{item}] + {q}[{at}:]")
            case "set":
                at = self.position(self.length(q))
                new = self.add(f"autodiff.seq_set %{q}, %{at}, %{item} : {SEQUENCE}, index, {ITEM}", f"replaced({q}, {at}, {item})")
        self.sequences.append(new)

    def call(self):
        """Updates the matrix in a function that is recomputed, or that is not inlined."""
        callee, name = Body(self.program), self.program.fresh()
        callee.update_matrix(callee.sine(callee.read_matrix("s")))
        attribute = self.rng.choice(["autodiff.recompute", "autodiff.recompute", "no_inline"])
        result = callee.matrices[-1]
        self.program.mlir += [f"func.func private @{name}(%s: {MATRIX}, %i: index) -> {MATRIX} attributes {{{attribute}}} {{"]
        self.program.mlir += [*callee.mlir, f"return %{result} : {MATRIX}", "}"]
        self.program.python += [f"def {name}(s, i):", *(f"  {line}" for line in callee.python), f"  return {result}"]
        s = self.matrices[-1]
        self.matrices.append(self.add(f"func.call @{name}(%{s}, %i) : ({MATRIX}, index) -> {MATRIX}", f"{name}({s}, i)"))

    def step(self):
        if self.rng.random() < 0.3:
            value = self.read_sequence(self.rng.choice(self.sequences))
        else:
            value = self.read_matrix(self.rng.choice(["x", *self.matrices]))
        # Small factors keep the recurrence, and so its gradient, well conditioned.
        value = self.add(f"arith.mulf %{self.sine(value)}, %small : f64", f"np.sin({value}) / 16")
        self.total = self.add(f"arith.addf %{self.total}, %{value} : f64", f"{self.total} + {value}")
        match self.rng.choice(["matrix", "matrix", "sequence", "call", "nothing"]):
            case "matrix":
                self.update_matrix(value)
            case "sequence":
                self.update_sequence(value)
            case "call":
                self.call()


class Program:
    """`@main(x, y)` gives `loss(x)`, its gradient and `loss(y)`, for matrices of n rows."""

    def __init__(self, seed, steps=4):
        self.rng, self.count = random.Random(seed), 0
        self.mlir, self.python = [], []
        body = Body(self)
        for _ in range(steps):
            body.step()
        state = [body.matrices[-1], body.sequences[-1], body.total]
        lines, types = "\n".join(body.mlir), f"{MATRIX}, {SEQUENCE}, f64"
        if self.rng.random() < 0.6:
            loop = f"""%r:3 = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x, %q = %items, %t = %small) -> ({types}) {{
              {lines}
              scf.yield {refs(state)} : {types}
            }}"""
        else:
            loop = f"""%r:4 = scf.while (%s0 = %x, %q0 = %items, %t0 = %small, %i0 = %c0) : ({types}, index) -> ({types}, index) {{
              %more = arith.cmpi slt, %i0, %n : index
              scf.condition(%more) %s0, %q0, %t0, %i0 : {types}, index
            }} do {{
            ^bb0(%s: {MATRIX}, %q: {SEQUENCE}, %t: f64, %i: index):
              {lines}
              %next = arith.addi %i, %c1 : index
              scf.yield {refs(state)}, %next : {types}, index
            }}"""
        self.mlir.append(f"""func.func private @loss(%x: {MATRIX}) -> f64 {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %small = arith.constant 0.0625 : f64
            %n = tensor.dim %x, %c0 : {MATRIX}
            %items = autodiff.tensor_to_seq %x : {MATRIX}
            {loop}
            %stacked = autodiff.seq_to_tensor %r#1 : {SEQUENCE}
            %all = autodiff.concat %r#0, %stacked, axis = 0 : {MATRIX}, {MATRIX}
            %running = autodiff.cumsum %all, axis = 0 : {MATRIX}
            %sum = autodiff.reduce_mean %running : {MATRIX}
            %scalar = tensor.extract %sum[] : tensor<f64>
            %loss = arith.addf %scalar, %r#2 : f64
            return %loss : f64
          }}
          func.func @main(%x: {MATRIX}, %y: {MATRIX}) -> (f64, {MATRIX}, f64) {{
            %value, %gradient = autodiff.grad @loss(%x), wrt = [0] : ({MATRIX}) -> (f64, {MATRIX})
            %plain = func.call @loss(%y) : ({MATRIX}) -> f64
            return %value, %gradient, %plain : f64, {MATRIX}, f64
          }}""")
        self.python += ["def loss(x):", "  s, q, t = x, list(x), 1 / 16", "  for i in range(len(x)):"]
        self.python += [*(f"    {line}" for line in body.python), f"    s, q, t = {', '.join(state)}"]
        # The running sum gives each row another weight, so that their order matters.
        self.python += ["  return np.concatenate([s, q]).cumsum(0).mean() + t"]
        self.source = "\n".join(self.mlir)
        namespace = {"np": np, "replaced": replaced}
        exec("\n".join(self.python), namespace)
        self.loss = namespace["loss"]

    def fresh(self):
        self.count += 1
        return f"v{self.count}"

    def gradient(self, x):
        """By finite differences with an imaginary step, so that nothing cancels."""
        steps = 1e-30j * np.eye(x.size).reshape(-1, *x.shape)
        return np.array([self.loss(x + step).imag * 1e30 for step in steps]).reshape(x.shape)
