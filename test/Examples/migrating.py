# RUN: %python %s %source/docs
"""Each op that the page for people from other frameworks names exists, and has its gradient."""

import re
import sys
from pathlib import Path

page, support = (Path(sys.argv[1], name).read_text() for name in ("migrating.md", "support.md"))
supported = {
    f"{dialect}.{name}"
    for dialect, table in re.findall(r"^## `(\w+)`(.*?)(?=^## |\Z)", support, re.M | re.S)
    for row in re.findall(r"^\| (?:By|Needs none).*", table, re.M)
    for name in re.findall(r"`(\S+)`", row)
}
section = page.partition("\n## Op names\n")[2].partition("\n## ")[0]
rows = re.findall(r"^\| `.*? \| (.*) \|$", section, re.M)
named = [name if "." in name else f"autodiff.{name}" for row in rows for name in re.findall(r"`(\S+)`", row)]
assert len(rows) > 50 and set(named) <= supported, set(named) - supported
# Every op on sequences has a name of its own there, so the table must have them all.
assert {name for name in supported if "seq" in name} <= set(named)
