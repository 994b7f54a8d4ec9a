# RUN: %python %source/docs/examples/beam.py --height 20 --picture %t.svg > %t
# RUN: %python %s %t

import sys
from pathlib import Path
from xml.etree import ElementTree

from harness import assert_close

last = Path(sys.argv[1]).read_text().splitlines()[-1]
# The compliance that Andreassen and others publish for this mesh and filter.
assert_close(float(last.split()[-1]), 233.71, rtol=2e-3)
assert "volume 0.500" in last
assert all(path.get("d") for path in ElementTree.parse(f"{sys.argv[1]}.svg").getroot())
