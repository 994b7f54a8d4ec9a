# RUN: %python %s
"""A custom rule that is the `vjp` of any dense op counts as linear, so a `jvp` may use it."""

import re

from op_examples import optimize, read_reference, write_returning

allowed, examples = read_reference()
checked = 0
for name, (text, _) in sorted(examples.items()):
    # The rule of `cofactors` is linear only because a determinant is in each row.
    if "f64" not in allowed[name] or re.search("sparse|seq|%csr|make_c|_slope|cofactors", text):
        continue
    source = write_returning(name, text, "f64")
    printed = optimize(source, f"--autodiff-reverse=entry={name} mode=vjp", "--mlir-print-op-generic", "--mlir-print-local-scope")
    signature = re.search(rf'function_type = \((.*)\) -> \(?(.*?)\)?, sym_name = "{name}"', printed)
    arguments, results = (types.split(", ") for types in signature.groups())
    seeds, gradients = ([t for t in types if "f64" in t] for types in (results, arguments))
    if not seeds or not gradients:
        continue
    inputs = [f"%x{i}" for i in range(len(arguments + results + seeds))]
    given = inputs[: len(arguments)] + inputs[-len(seeds) :]
    rule = f"""func.func private @opaque({", ".join(arguments)}) -> ({", ".join(results)}) attributes {{autodiff.bprop = @rule}}
    func.func private @rule({", ".join(map("{}: {}".format, inputs, arguments + results + seeds))}) -> ({", ".join(gradients)}) {{
      %r:{len(results + gradients)} = func.call @{name}_vjp({", ".join(given)})
          : ({", ".join(arguments + seeds)}) -> ({", ".join(results + gradients)})
      return {", ".join(f"%r#{len(results) + i}" for i in range(len(gradients)))} : {", ".join(gradients)}
    }}"""
    functions = printed.partition('"builtin.module"() ({')[2].rpartition("})")[0]
    optimize(functions + rule, "--autodiff-reverse=entry=opaque mode=jvp")
    checked += 1
assert checked > 150, checked

# A rule may also apply a linear composite op to its cotangent.
for name in "avg_pool", "conv", "conv_transpose", "einsum", "narrow":
    source = write_returning(name, examples[name][0], "f64")
    arguments, result = re.search(r"function_type = \((.*)\) -> \(?(.*?)\)?, sym_name", source).groups()
    seed, *others = arguments.split(", ")
    inputs = [f"%x{i}" for i in range(len(others))]
    gradients = {"%r": result} | {x: t for x, t in zip(inputs, others, strict=True) if "f64" in t}
    declared = ", ".join([f"%x: {result}", *map("{}: {}".format, inputs, others)])
    rule = f"""func.func private @opaque({", ".join([result, *others])}) -> {seed} attributes {{autodiff.bprop = @rule}}
    func.func private @rule({declared}, %out: {seed}, %dout: {seed}) -> ({", ".join(gradients.values())}) {{
      %r = func.call @{name}({", ".join(["%dout", *inputs])}) : ({arguments}) -> {result}
      return {", ".join(gradients)} : {", ".join(gradients.values())}
    }}"""
    optimize(source.partition('"builtin.module"() ({')[2].rpartition("})")[0] + rule, "--autodiff-reverse=entry=opaque mode=jvp wrt=0")
