"""The order that people mean by the names of their frames and slices."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from needletrace.core.arrays import Array

_TWELVE_HOURS = re.compile(r"(?<!\d)(\d\d?)((?:\W\d\d){2}(?:\W\d+)?)\s*([ap])m\b")
type Key = tuple[str | Decimal, ...]


def in_order(files: Sequence[Path]) -> tuple[list[Path], str]:
    """The files by the numbers in their names, and why they are not one series, if they are not."""
    names = [_plain(file.stem) for file in files]
    fractions = [
        digits for name in names for digits in re.findall(r"(?<![\d.])\d+\.(\d+)(?![\d.])", name)
    ]
    # 0.25 comes before 0.5. But 1.10 comes after 1.9, as nobody writes such a fraction.
    has_counters = any(each[0] != "0" and each[-1] == "0" for each in fractions)
    is_decimal = not has_counters or any(len(each) > 1 and each[0] == "0" for each in fractions)
    number = r"(?<![\d.])\d+\.\d+(?![\d.])|\d+" if is_decimal else r"\d+"
    # A hyphen that only some of the names have is a minus.
    patterns = [
        len({re.sub(f"{sign}(?:{number})", "#", name) for name in names}) for sign in ("", "-?")
    ]
    is_signed = patterns[1] < patterns[0] and not any(re.search(r"\d-\d", name) for name in names)
    split = re.compile(f"({'-?' * is_signed}(?:{number}))").split
    keys = {file: _key(split(name)) for file, name in zip(files, names, strict=True)}
    ordered = _after_rollover(sorted(files, key=lambda file: (keys[file], file.name)), keys)
    return ordered, _why_not_one_series(ordered, keys)


def counts_of(numbers: Sequence[int]) -> Array:
    """Each image's place in steps from the first, given its number.

    Where the numbers count up in ones but for a few gaps, those are missing images, and must not
    shift the others. Any other numbering gives only the order.
    """
    gaps = np.diff(np.array(numbers, float))
    is_count = len(gaps) and gaps.min() == 1 and np.median(gaps) == 1 and gaps.sum() < 2 * len(gaps)
    return np.concatenate([[0.0], np.cumsum(gaps if is_count else np.ones_like(gaps))])


def last_number(file: Path) -> int:
    return int(["0", *re.findall(r"\d+", file.stem)][-1][-15:])


def _plain(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold().replace("\N{MINUS SIGN}", "-")
    name = re.sub(r"(?<=\d),(?=\d)", ".", name)
    return _TWELVE_HOURS.sub(lambda at: f"{int(at[1]) % 12 + 12 * (at[3] == 'p')}{at[2]}", name)


def _key(parts: list[str]) -> Key:
    return tuple(
        Decimal(part) if at % 2 else re.sub(r"[\W_]", "", part) for at, part in enumerate(parts)
    )


def _after_rollover(files: list[Path], keys: dict[Path, Key]) -> list[Path]:
    """A camera's counter goes from 9999 to 0001."""
    numbers = [*map(last_number, files)]
    if (
        len({keys[file][:-2] for file in files}) == 1
        and numbers[0] <= 1
        and re.fullmatch("9{3,}", str(numbers[-1]))
    ):
        leaps = [at for at, (a, b) in enumerate(pairwise(numbers), 1) if b - a > 1]
        if len(leaps) == 1 and numbers[leaps[0]] - numbers[leaps[0] - 1] > numbers[-1] / 2:
            return files[leaps[0] :] + files[: leaps[0]]
    return files


def _why_not_one_series(files: list[Path], keys: dict[Path, Key]) -> str:
    for one, other in pairwise(files):
        if keys[one] == keys[other]:
            return f"{one} and {other.name} have the same number."
    runs = [(words, [*run]) for words, run in groupby(files, lambda file: keys[file][::2])]
    if len({words for words, _ in runs}) < len(runs):
        return (
            f"{runs[0][1][0]} and {runs[1][1][0].name} are of two series whose numbers are mixed."
        )
    if len(numbered := [run for _, run in runs if len(run) > 1]) > 1:
        return f"{numbered[0][0]} and {numbered[1][0].name} begin two series."
    return ""
