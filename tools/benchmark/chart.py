# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Draws speed-ups as bars, in SVG."""

import math

LEFT, WIDTH, ROW = 150, 480, 20


def draw(speedups: dict[str, float]) -> str:
    most, height = math.ceil(max(speedups.values())), ROW * len(speedups) + 50
    step = WIDTH / most
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 50}" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="18">Speed-up over the fastest peer</text>',
    ]
    for row, name in enumerate(sorted(speedups, key=speedups.__getitem__, reverse=True)):
        y, length = 30 + ROW * row, round(step * speedups[name])
        lines += [
            f'<text x="{LEFT - 6}" y="{y + 12}" text-anchor="end">{name}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{length}" height="15" fill="#4878a8"/>',
            f'<text x="{LEFT + length + 5}" y="{y + 12}">{speedups[name]:.1f}x</text>',
        ]
    x = round(LEFT + step)
    lines += [
        f'<path d="M{x} 26V{height - 20}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{x}" y="{height - 6}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*lines, "</svg>\n"])
