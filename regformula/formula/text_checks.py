"""Text that is not what it seems: numbers and dates read as words, and one level spelt two ways.

Other packages fit a dummy for each such value and say nothing. The rule for numbers:

- A *numeral* is one number with no letters and no sign of a bound: ``3,5``, ``$12``, ``15%``.
- Among a few distinct values, only numerals count. Whole ones beside a band (``0, 1, 2, 3+``) are a scale.
- Among many, so does any one number in a unit that others share (``50 kg``, ``$1.1M``, ``CAD 11.50``),
  except a whole number after a name (``Market 12``).

A column is refused if half of its distinct values count.
"""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from regformula.errors import DataError
from regformula.formula.tree import quote_name

_ONE_NUMBER = re.compile(r"(\D*?)((?:\d+(?:[.,'’\s_]\d+)*|(?<!\w)[.,]\d+)(?:[eE][-+−]?\d+)?)(\D*)")
_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_BOUND = re.compile(r"[<>≤≥]|\d\s?[-+–]$")
_CURRENCY = re.compile(r"[A-Z]{3}\s|(?:kr|Rs)\b|.*[$€£¥₹₩₽₺]")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY_OR_YEAR = r"\d{1,4}(?:st|nd|rd|th|\.)?"
_TIME = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d+)?\s?(?:[ap]m)?\s?(?:z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s)?
    (?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}} | {_DAY_OR_YEAR}[-,\s]*{_MONTH}(?:[-,\s]*\d{{1,4}})?
    | {_MONTH}[-\s]{_DAY_OR_YEAR}(?:,?\s\d{{4}})?) (?:[T,\s]+{_TIME})? | {_TIME}""",
    re.IGNORECASE | re.VERBOSE,
)
_YEAR_AND_MONTH = re.compile(r"\d{4}[-/](?:0[1-9]|1[0-2])|\d\d?/\d{4}")  # a few of these may be seasons: 2011-12
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\xad\u200b\u200e\u200f\u2060\ufeff]")
_INSPECTED = 1000  # levels; a column of numbers shows itself in any sample
_FEW = 12  # "10 mg" and "20 mg" are a factor; dozens of such values are measurements
_SHARED = 0.1  # of the values have each unit; the words of "1. Single" and "2. Married" are no units
_NEARLY = 0.75  # difflib's similarity of two words of four letters with two of them swapped


class _Number(NamedTuple):
    """A text with one number in it."""

    text: str
    before: str
    digits: str
    after: str

    @property
    def unit(self) -> str:
        return "".join(filter(str.isalpha, self.before + self.after))

    @property
    def numeral(self) -> bool:
        return not self.unit and not _BOUND.search(self.text)

    @property
    def numbered_name(self) -> bool:
        named = any(map(str.isalpha, self.before)) or self.before == "#"
        fraction = len(self.before) > 1 and re.search("[.,]", self.digits)  # "E11.9" is a code, "pH 7.2" a reading
        return named and not fraction and not _CURRENCY.match(self.before)


def check_words(name: str, levels: Sequence[str], categories_allowed: bool = True, labelled: bool = False) -> None:
    """Refuse a text column of which half the distinct values or more look like numbers or dates.

    A ``labelled`` column is a categorical that a file's reader may have made from numbers with labels.
    """
    sample = [level.strip()[:80] for level in levels[:: 1 + len(levels) // _INSPECTED]]
    with_digits = [text for text in sample if re.search(r"\d", text)]
    half, few = max(len(sample) / 2, 1), len(levels) <= _FEW
    if len(with_digits) < half:
        return
    if len(dates := _dates(with_digits, few)) >= half:
        finding = f"dates, such as {dates[0]!r}"
        conversion = f"To use them as dates, convert it with pd.to_datetime(data[{name!r}], format=...)."
    elif len(numbers := _numbers(with_digits, few)) >= half:
        finding, conversion = _explain_numbers(name, levels, numbers)
    else:
        return
    if labelled:
        conversion = "If it came from read_stata or read_spss, read it with convert_categoricals=False for the numbers."
    advice = [conversion]
    if categories_allowed:  # a conversion may merge or drop real levels, so it comes last where there are few
        advice.insert(0 if few else 1, f"If they are categories, write factor({quote_name(name)}).")
    holds = "is a categorical" if labelled else "is text"
    raise DataError(f"column {name!r} {holds} that looks like {finding}. {' '.join(advice)}")


def _dates(texts: list[str], few: bool) -> list[str]:
    return [text for text in texts if _DATE.fullmatch(text) or (not few and _YEAR_AND_MONTH.fullmatch(text))]


def _numbers(texts: list[str], few: bool) -> list[_Number]:
    """Return the texts that count as numbers, by the rule at the top of this file."""
    found = [_Number(text, *match.groups()) for text in texts if (match := _ONE_NUMBER.fullmatch(text))]
    if few:
        numerals = [number for number in found if number.numeral]
        scale = len(numerals) < len(texts) and all(number.text.isdigit() for number in numerals)
        return [] if scale else numerals
    amounts = [number for number in found if not number.numbered_name]
    units = Counter(number.unit for number in amounts)
    return [number for number in amounts if units[number.unit] >= _SHARED * len(texts)]


def _explain_numbers(name: str, levels: Sequence[str], numbers: list[_Number]) -> tuple[str, str]:
    """Return what keeps a column from being numbers, and how to convert it."""
    if marked := [number.text for number in numbers if not number.numeral]:
        return (
            f"numbers, such as {marked[0]!r}",
            "To use them as numbers, write each as a plain number, all in one unit, and use pd.to_numeric.",
        )
    if written := [number.text for number in numbers if not _PLAIN.fullmatch(number.text)]:
        return (
            f"numbers, such as {written[0]!r}",
            "To use them as numbers, read the file with the right decimal= and thousands=, or strip the symbols and "
            "use pd.to_numeric.",
        )
    odd = next((level for level in levels if not _PLAIN.fullmatch(level.strip())), None)
    if odd is None:
        return f"numbers, such as {numbers[0].text!r}", f"To use them as numbers, use pd.to_numeric(data[{name!r}])."
    if re.search(r"\d", odd):
        return (
            f"numbers, because of {odd!r}",
            "To use them as numbers, put a number in its place and use pd.to_numeric.",
        )
    return (
        f"numbers, because of {odd!r}",
        f"If {odd!r} marks a missing value, read the file with na_values=[{odd!r}]; otherwise correct the cell.",
    )


def check_spelling(name: str, levels: Sequence[str]) -> None:
    """Refuse blank levels, and levels that differ only by case, spaces, a final dot or the encoding of a letter."""
    seen: dict[str, str] = {}
    for level in levels:
        if not (plain := normalised(level)):
            raise DataError(
                f"column {name!r} has the blank value {level!r}. If it is missing, use "
                f"data[{name!r}].mask(data[{name!r}] == {level!r}); if it is a category, give it a name."
            )
        if (twin := seen.setdefault(plain, level)) != level:
            raise _spelt_twice(name, twin, level)


def _spelt_twice(name: str, first: str, second: str) -> DataError:
    both = f"column {name!r} has both {first!r} and {second!r}, which differ only by"
    if first.strip() == second.strip():
        return DataError(
            f"{both} spaces. Remove those with data[{name!r}].str.strip(); if they matter, {_declare(name)}."
        )
    if first.strip().lower() == second.strip().lower():  # case can be the meaning, as in the genotypes AA and Aa
        how, merge = "case or spaces", ".str.strip().str.lower()"
    else:
        how, merge = "how they are typed", f".replace({second!a}, {first!a})"
    return DataError(
        f"{both} {how}. If they are different categories, {_declare(name)}. "
        f"If they are one, merge them with data[{name!r}]{merge}."
    )


def _declare(name: str) -> str:
    return f"declare the column with data[{name!r}].astype('category')"


def check_sought(name: str, levels: Sequence[str], sought: Collection[str]) -> None:
    """Refuse to look for levels in a text column that spells one of them another way, and so would not match."""
    spellings = {normalised(level): level for level in sought}
    for level in levels:
        if level in sought or (wanted := spellings.get(normalised(level))) is None:
            continue
        if wanted in levels:
            raise _spelt_twice(name, level, wanted)
        raise DataError(
            f"column {name!r} has {level!r} where the expression has {wanted!r}. Spell them alike; "
            f"if they are different categories, {_declare(name)}."
        )


def near_levels(sought: str, levels: Collection[str]) -> list[str]:
    """Return the levels that ``sought`` may be a misspelling of, the nearest first. Another number is another level."""
    digits = re.findall(r"\d+", sought)
    spellings = {normalised(level): level for level in levels if re.findall(r"\d+", level) == digits}
    return [spellings[near] for near in difflib.get_close_matches(normalised(sought), spellings, cutoff=_NEARLY)]


def normalised(level: str) -> str:
    """Return what a level has in common with its other spellings."""
    visible = _INVISIBLE.sub("", unicodedata.normalize("NFKC", level))
    plain = " ".join(visible.split()).casefold()
    return plain.rstrip(". ") or plain
