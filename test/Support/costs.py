"""The cost of a call as counts, which unlike its time are the same in every run."""

import json

from harness import invoke

SIZE = 400


def measure(source, inputs, flags):
    """The bytes that the kernels and copies of a call use, and the most that it holds."""
    process, _ = invoke(source, inputs, [*flags, "--profile", "--benchmark=1"])
    assert process.returncode == 0, process.stderr
    used = sum(float(line.split()[3]) for line in process.stderr.splitlines()[1:]) * 1e6
    return {"used": used, "held": json.loads(process.stdout.splitlines()[-1])["peak_bytes"]}


def assert_linear(source, make_inputs, flags=()):
    """Requires the cost to grow in proportion, from `make_inputs(n)` to `make_inputs(10 * n)`."""
    small, large = (measure(source, make_inputs(n), flags) for n in (SIZE, 10 * SIZE))
    # Buffers double, and the profile rounds to 10 kB. A quadratic cost is 100 times as much.
    for what, slack in ("used", 1e6), ("held", 0):
        assert large[what] <= 25 * small[what] + slack, f"{small[what]:.0f} bytes {what} become {large[what]:.0f}"
