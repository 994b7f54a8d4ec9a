"""Keeps a page of the docs equal to what a test has found."""

import sys
from pathlib import Path


def check_section(page, title, text):
    """Requires that `page` has `text` under `title`, or with `--write` puts it there."""
    path = Path(__file__).parents[2] / "docs" / page
    before, heading, rest = path.read_text().partition(f"## {title}\n\n")
    _, mark, after = rest.partition("\n## ")
    wanted = f"{before}{heading}{text.strip()}\n{mark}{after}"
    if "--write" in sys.argv:
        path.write_text(wanted)
    assert heading and path.read_text() == wanted, f"{path.name} is out of date; run this test with --write"
