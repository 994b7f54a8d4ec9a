# RUN: %python %s
"""Damages the example of each op. It must then get an error, or compile: nothing may crash.

For a longer run: `mutations.py --seed 1 --rounds 100`.
"""

import argparse
import random
import re
import sys

from commands import start
from formats import COO, CSC, DCSR, encoding
from op_examples import read_reference, write_returning

HUGE = [2**31, 2**62, 2**63 - 1, -(2**63)]
INTEGERS = [0, 1, 2, 3, -1, -2, -3, 7, 200, *HUGE]
ENCODINGS = [COO, CSC, DCSR, '"other"', encoding("i : batch, j : compressed"), encoding("i : dense, j : dense")]
ENCODINGS += [encoding("i : dense, j : loose_compressed"), encoding("i floordiv 2 : dense, j : compressed, i mod 2 : dense")]
ELEMENTS = ["i1", "i8", "i32", "i64", "f16", "f32", "f64", "complex<f32>", "index", "ui8", "vector<2xf32>"]
OTHERS = ["f32", "index", "i64", "none", "memref<2x3xf32>", "!autodiff.seq<tensor<f32>>", "!autodiff.seq<tensor<?x0xf64>>"]
FLOATS = ["0.0", "-1.0", "1.0e300", "0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"]
NESTED = r"<(?:[^<>]|->|<(?:[^<>]|->)*>)*>"


def change_type(rng, text):
    """Changes one type wherever it stands, so that the module is likely to get past the parser."""
    old = rng.choice(re.findall(rf"tensor{NESTED}", text) or ["index"])
    parts = re.match(r"tensor<((?:[\d?*]+x)*)([^,]*)(.*)>$", old)
    extents, element, rest = parts.groups() if parts else ("", "f32", "")
    drawn = "".join(rng.choice(["0x", "1x", "2x", "3x", "?x", "?x"]) for _ in range(rng.choice([0, 1, 2, 2, 3, 5])))
    new = rng.choice(
        [
            *[f"tensor<{drawn}{element}{rest}>"] * 3,
            f"tensor<{re.sub(r'[0-9]+', lambda n: rng.choice(['0', '1', '?', n[0], str(2**40)]), extents)}{element}{rest}>",
            f"tensor<{extents}{rng.choice(ELEMENTS)}{rest}>",
            f"tensor<{extents}{element}, {rng.choice(ENCODINGS)}>",
            f"tensor<*x{element}>",
            rng.choice(OTHERS),
        ]
    )
    return text.replace(old, new)


def change_attribute(rng, text):
    choices = {
        r"-?\d+ : i64": f"{rng.choice(INTEGERS)} : i64",
        r"array<i64[^>]*>": f"array<i64: {', '.join(map(str, rng.choices(INTEGERS, k=rng.choice([1, 2, 2, 3]))))}>",
        r"[-+\w.]+ : f64": f"{rng.choice(FLOATS)} : f64",
        r"true|false": rng.choice(["true", "false", "1 : i64"]),
    }
    found = [(match, new) for pattern, new in choices.items() for match in re.finditer(rf"(?<== )(?:{pattern})", text)]
    if not found:
        return change_type(rng, text)
    match, new = rng.choice(found)
    return text[: match.start()] + new + text[match.end() :]


def unrank_results(text):
    """Unranked results suit any change of the operands, and are then inferred."""
    results = re.search(r'"func.return"\(.*\) : \((.*)\) -> \(\)', text)[1]
    unranked = re.sub(r"(?<!seq<)tensor<(?:[\d?]+x)*(\w+|complex<\w+>)>", r"tensor<*x\1>", results)
    for form in "-> {}\n", "-> ({})\n", "-> ({}), sym_name", ": ({}) -> ()":
        text = text.replace(form.format(results), form.format(unranked))
    return text


def mutate(rng, text):
    for _ in range(rng.choice([1, 1, 2])):
        text = rng.choice([change_type, change_attribute])(rng, text)
    return text


def find_crash(texts, passes):
    """The first of `texts` that crashes, with what was said, and how many compiled."""
    process = start("autodiff-opt", "--split-input-file", *passes, input="// -----\n".join(texts), timeout=60 + len(texts))
    if process.returncode in (0, 1) and not re.search(r"^error: .* while running", process.stderr, re.M):
        return None, process.stdout.count("module ")
    if len(texts) == 1:
        return f"{texts[0]}{process.stderr[:1500]}", 0
    half = len(texts) // 2
    return find_crash(texts[:half], passes)[0] or find_crash(texts[half:], passes)[0], 0


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--rounds", type=int, default=3, help="how many damaged copies of each op")
options = parser.parse_args()
rng, (allowed, examples) = random.Random(options.seed), read_reference()
crashes = compiled = total = 0
for name, (example, _) in examples.items():
    element = next((e for e in ("f64", "complex<f64>", "i1") if e in allowed[name]), "f32")
    valid = write_returning(name, example, element).replace(f'sym_name = "{name}"', 'sym_name = "f"')
    texts = [mutate(rng, rng.choice([valid, *[unrank_results(valid)] * 2])) for _ in range(options.rounds)]
    for passes in ["--canonicalize", "--autodiff-to-cpu"], ["--autodiff-reverse=entry=f mode=vjp", "--autodiff-to-cpu"]:
        crash, count = find_crash(texts, passes)
        if crash:
            print(f"{passes}\n{crash}", flush=True)
        crashes, compiled, total = crashes + bool(crash), compiled + count, total + len(texts)
print(f"of {total} damaged programs, {compiled} compiled, and {crashes} crashed")
sys.exit(crashes > 0 or not 0 < compiled < total)
