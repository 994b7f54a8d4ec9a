# RUN: %python %s
"""Machine code is kept on disk, and found again only by the same compilation."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlir_autodiff as ad
from commands import run_tests, write

SOURCE = "func.func @f(%x: f64) -> f64 {\n %y = arith.mulf %x, %x : f64\n return %y : f64\n}"
OTHER = SOURCE.replace("mulf", "addf")


def list_entries():
    return {path for path in Path("cache").iterdir() if path.suffix != ".timestamp"}


def test_a_second_compilation_reads_the_file():
    assert ad.compile(SOURCE, cache="cache")(3) == 9
    (square,) = list_entries()
    assert ad.compile(OTHER, cache="cache")(3) == 6
    (double,) = list_entries() - {square}
    square.write_bytes(double.read_bytes())
    assert ad.compile(SOURCE, cache="cache")(3) == 6


def test_options_and_requests_are_in_the_key():
    for options in {}, {"tuned": False}, {"cpu": "x86-64"}:
        assert ad.compile(SOURCE, cache="cache", **options)(3) == 9
    assert ad.value_and_grad(SOURCE, cache="cache")(3) == (9, 6)
    assert ad.jvp(SOURCE, cache="cache")(3, 2) == (9, 12)
    assert len(list_entries()) == 5


def test_a_damaged_file_is_replaced():
    ad.compile(SOURCE, cache="cache")
    (path,) = list_entries()
    whole = path.read_bytes()
    for damaged in b"", whole[: len(whole) // 2], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]:
        path.write_bytes(damaged)
        assert ad.compile(SOURCE, cache="cache")(3) == 9
        assert path.read_bytes() == whole


def test_writers_may_race():
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda x: ad.compile(SOURCE, cache="cache")(x), range(6))) == [0, 1, 4, 9, 16, 25]
    assert len(list_entries()) == 1


def test_a_folder_that_cannot_be_made_is_done_without():
    assert ad.compile(SOURCE, cache=write("file", "") + "/cache")(3) == 9


run_tests(globals())
