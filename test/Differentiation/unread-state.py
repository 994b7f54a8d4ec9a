# RUN: %python %s
"""A value that no gradient reaches gives no NaN, also where only the run time can tell.

In each program a square root of 0, whose slope is infinite, is computed and then never read.
"""

import numpy as np
from batch import Batch

CONSTANTS = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64"""

# Each trip adds the root that the trip before it took, so the last root is not read.
LAGGING = f"""{CONSTANTS}
  %r:2 = scf.for %i = %c0 to %b step %c1 iter_args(%sum = %a, %root = %a) -> ($T0, $T0) {{
    %next = autodiff.add %sum, %root : $T0
    %done = arith.addi %i, %c1 : index
    %left = arith.subi %b, %done : index
    %wide = arith.index_cast %left : index to i64
    %share = arith.sitofp %wide : i64 to f64
    %part = autodiff.mul %next, %share : $T0, f64
    %new = autodiff.sqrt %part : $T0
    scf.yield %next, %new : $T0, $T0
  }} ATTRIBUTES
  return %r#0 : $T0"""


def lagging(x, count):
    total = root = x
    for left in reversed(range(count)):
        total = total + root
        root = np.sqrt(total * left)
    return total


STEP = LAGGING[LAGGING.index("%next =") : LAGGING.index("    scf.yield")]
IN_BRANCH = LAGGING.replace("ATTRIBUTES", "").replace(
    f"{STEP}    scf.yield %next, %new",
    f"""%runs = arith.cmpi sgt, %b, %i : index
    %step:2 = scf.if %runs -> ($T0, $T0) {{
      {STEP} scf.yield %next, %new : $T0, $T0
    }} else {{
      scf.yield %sum, %root : $T0, $T0
    }}
    scf.yield %step#0, %step#1""",
)
CALL = "%next, %new = func.call @step(%sum, %root, %i, %b) : ($T0, $T0, index, index) -> ($T0, $T0)\n"
IN_CALL = f"""func.func @step(%sum: $T0, %root: $T0, %i: index, %b: index) -> ($T0, $T0) attributes {{KIND}} {{
  {CONSTANTS}
  {STEP} return %next, %new : $T0, $T0
}}
func.func @f(%a: $T0, %b: index) -> $T0 {{
  {LAGGING.replace("ATTRIBUTES", "").replace(STEP, CALL)}
}}"""

# The norm of the last step, which is 0, only ends the loop.
CONVERGING = f"""{CONSTANTS}
  %r:2 = scf.while (%v = %one) : (f64) -> (f64, f64) {{
    %gap = arith.subf %a, %v : f64
    %square = arith.mulf %gap, %gap : f64
    %norm = math.sqrt %square : f64
    %tiny = arith.constant 1.0e-9 : f64
    %more = arith.cmpf ogt, %norm, %tiny : f64
    scf.condition(%more) %v, %norm : f64, f64
  }} do {{
  ^step(%v: f64, %norm: f64):
    %next = arith.addf %v, %norm : f64
    scf.yield %next : f64
  }}
  %y = math.sin %r#0 : f64
  return %y : f64"""

UNTAKEN = """%gap = autodiff.sub %a, %a : $T0
  %root = autodiff.sqrt %gap : $T0
  %r = scf.if %b -> $T0 {
    scf.yield %root : $T0
  } else {
    %sine = autodiff.sin %a : $T0
    scf.yield %sine : $T0
  }
  return %r : $T0"""

# The root is read only inside a loop that makes no trip.
NO_TRIPS = f"""{CONSTANTS}
  %gap = autodiff.sub %a, %a : $T0
  %root = autodiff.sqrt %gap : $T0
  %r:2 = scf.for %i = %c0 to %b step %c1 iter_args(%sum = %a, %term = %root) -> ($T0, $T0) {{
    %next = autodiff.add %sum, %term : $T0
    scf.yield %next, %sum : $T0, $T0
  }}
  %y = autodiff.sin %r#0 : $T0
  return %y : $T0"""

with Batch() as batch:
    x = np.array([0.5, 1.5, 2.5])
    for attributes in "", "{autodiff.checkpoints = 2}":
        for trips in 0, 1, 4:
            batch.gradients(LAGGING.replace("ATTRIBUTES", attributes), [x, trips], lagging, order=2, jvp=True)
    for source in IN_BRANCH, IN_CALL.replace("KIND", "no_inline"), IN_CALL.replace("KIND", "autodiff.recompute"):
        batch.gradients(source, [x, 3], lagging, jvp=True)
    batch.gradients(CONVERGING, [np.float64(3)], np.sin, order=2, jvp=True)
    batch.gradients(UNTAKEN, [x, np.False_], lambda x, _: np.sin(x), order=2, jvp=True)
    batch.gradients(NO_TRIPS, [x, 0], lambda x, _: np.sin(x), order=2, jvp=True)
