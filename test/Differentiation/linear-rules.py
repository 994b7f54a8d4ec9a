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
    printed = optimize(source, f"--autodiff-reverse=entry={name} mode=vjp", "--mlir-print-op-generic")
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
