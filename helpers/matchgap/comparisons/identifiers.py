"""Names of samples, subjects and people, which a spreadsheet or a join may have damaged.

A damaged name merges two people or splits one in two. Either changes which pairs are genuine, and so every result.
"""

from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from matchgap._plumbing.errors import InputError

SimilarNames = Literal["same", "different"] | None

SPREADSHEET_ERRORS = ["#n/a", "#nv", "#ref!", "#value!", "#name?", "#div/0!", "#null!", "#num!", "#spill!", "#error!"]
MISSING_WORDS = ["na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "(null)", "none", "nil", "\\n", "undefined"]
MISSING_WORDS += ["unknown", "missing", "not found", "(blank)", "?", "??", "???", "-", "--", "\N{EM DASH}", "."]
MISSING_WORDS += ["not available", "not applicable", "not known", "no match", "unidentified", "unassigned", "tbd"]
COULD_BE_NAMES = ["NA", "Na", "Nan", "Nat", "Nil", "Null"]
MISSING_NUMBERS = {"0": "1", "99": "98", "999": "998", "9999": "9998", "99999": "99998"}  # each with its neighbour
INVISIBLE = "[\N{ZERO WIDTH SPACE}\N{WORD JOINER}\N{ZERO WIDTH NO-BREAK SPACE}\u200e\u200f]"
SCIENTIFIC = r"\d(?:[.,]\d+[eE]\+?|[eE]\+)\d{1,2}"  # but not 1e5, which may be hexadecimal
EXACT_UP_TO = 2**53
AS_TEXT = "Export the column again from its source, as text."


def clean_identifiers(column: pd.Series, similar_names: SimilarNames = None) -> pd.Series:
    """Turn a column of identifiers into text, mending what can be mended and refusing what cannot.

    Stray spaces and invisible characters are removed, and 12.0 is 12. Otherwise identifiers stay as they are
    written, so 007 is not 7. Rounded numbers and words for a missing value are refused, and blanks stay missing.
    Names such as S001 and s001 are refused too, unless `similar_names` says what they are or the column is `sample`.

    Examples
    --------
    >>> clean_identifiers(pd.Series([12.0, None, 7.0])).tolist()
    ['12', nan, '7']
    >>> clean_identifiers(pd.Series(["s1", "S1 ", "s1"]), similar_names="same").tolist()
    ['s1', 's1', 's1']
    """
    # All the work is done on the distinct values. Their index is the first row of each, for the messages.
    codes, values = pd.factorize(column)
    first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    distinct = pd.Series(values.astype(values.categories.dtype) if hasattr(values, "categories") else values)
    names = plain_names(distinct.set_axis(first_rows).rename(column.name or "identifier"))
    rows_of_each = np.bincount(codes[codes >= 0], minlength=len(names))

    are_serial_numbers = distinct.dtype.kind in "iu" and len(names) == len(column)  # so nothing can have been merged
    if not are_serial_numbers:
        _refuse_missing(names, rows_of_each)
        _refuse_rounded(names, rows_of_each)
    if column.name != "sample":
        names = _settle_spellings(names, rows_of_each, similar_names)
    return pd.Series(names.array.take(codes, allow_fill=True), column.index, name=column.name)


def rows_named(names: pd.Series, listed: pd.Series) -> np.ndarray:
    """The position of each name among the clean identifiers `listed`, or -1. The name 12.0 finds 12."""
    if isinstance(names.dtype, pd.CategoricalDtype):
        codes, distinct = names.cat.codes.to_numpy(), pd.Series(names.cat.categories)
    else:
        codes, values = pd.factorize(names)
        distinct = pd.Series(values)
    rows = _positions(distinct.astype("str"), listed)
    if (rows < 0).any():
        rows[rows < 0] = _positions(plain_names(distinct[rows < 0], strict=False), listed)
    return np.append(rows, np.int32(-1))[codes]  # a missing name has the code -1


def _positions(names: pd.Series, listed: pd.Series) -> np.ndarray:
    found = compute.index_in(pa.array(names, pa.large_string()), pa.array(listed, pa.large_string()))
    return np.array(found.fill_null(-1), np.int32)


def plain_names(values: pd.Series, strict: bool = True) -> pd.Series:
    """Each value as text in one standard form. If `strict`, a number that has lost digits is refused."""
    if values.dtype.kind == "f" and strict:
        return _from_floats(values)
    names = values.astype("str")
    if values.dtype.kind in "iu":
        return names
    if not names.str.isascii().all():
        names = names.str.replace(INVISIBLE, "", regex=True).str.normalize("NFC")
    names = names.str.strip()
    names = names.where(names != "")

    with_a_point = names[names.str.contains(r"^-?\d+[.,eE]")]
    if with_a_point.empty:
        return names
    scientific = with_a_point[with_a_point.str.fullmatch(SCIENTIFIC)].map(_written_out)
    if strict:
        _refuse(names, scientific.isna(), f"a number that has been rounded. {AS_TEXT}")
    whole = with_a_point[with_a_point.str.fullmatch(r"-?(?:0|[1-9]\d*)[.,]0{1,2}")]
    if with_a_point.str.fullmatch(r"\d+[.,]\d*[1-9]\d*").any():  # 1.0 beside 1.1 is a name, not a number
        whole = whole[:0]
    mended = pd.concat([scientific.dropna().astype("str"), whole.str.replace(r"[.,]0+$", "", regex=True)])
    if len(mended):
        names[mended.index] = mended
    return names


def _from_floats(numbers: pd.Series) -> pd.Series:
    """A join that leaves one cell empty turns a whole column of integers into floats."""
    exact_up_to = 2 ** (np.finfo(numbers.to_numpy().dtype).nmant + 1)
    _refuse(numbers, numbers.abs() >= exact_up_to, f"a floating-point number too large to be exact. {AS_TEXT}")
    _refuse(numbers, numbers.round() != numbers, f"a fraction, so that 1.1 and 1.10 would be one name. {AS_TEXT}")
    return numbers.astype("int64").astype("str")


def _written_out(scientific: str) -> str | None:
    """None if digits are missing. R writes 100000 as 1e+05, while spreadsheets round from twelve digits on."""
    number = Decimal(scientific.replace(",", "."))
    has_all_digits = int(number.as_tuple().exponent) <= 0
    is_from_r = "e+" in scientific and len(number.as_tuple().digits) <= 2 and number < 10**11
    if (has_all_digits or is_from_r) and number < EXACT_UP_TO and number == int(number):
        return str(int(number))
    return None


def _refuse(names: pd.Series, bad: pd.Series, what: str) -> None:
    if bad.any():
        row = int(bad.idxmax())
        raise InputError(f"Data row {row + 1} has {names.name} '{names[row]}', which is {what}")


def _refuse_missing(names: pd.Series, rows_of_each: np.ndarray) -> None:
    """All the rows that say #N/A would become one person."""
    is_missing = names.str.lower().isin([*SPREADSHEET_ERRORS, *MISSING_WORDS])
    is_code = names.isin(MISSING_NUMBERS)
    is_negative = names.str.startswith("-")
    usual_rows = rows_of_each[~(is_missing | is_code)].max(initial=0)

    if is_missing.any():
        among_names = names.str.replace(" ", "").str.isalpha().mean() > 0.5
        most_rows_of_a_name = usual_rows if among_names else 1
        is_missing &= ~(names.isin(COULD_BE_NAMES) & (rows_of_each <= most_rows_of_a_name))
    if len(names) > 5:
        # Where subjects are numbered and some have far more samples than others, number 99 may have the most.
        is_long_tailed = usual_rows > 2 * np.median(rows_of_each)
        if is_long_tailed and is_code.any():
            is_code &= ~names.map(MISSING_NUMBERS).isin(names.dropna())
        is_missing |= is_code & (rows_of_each > 3 * usual_rows)
        if is_negative.sum() == 1:
            is_missing |= names.isin(["-1", "-9", "-99", "-999", "-9999"]) & (rows_of_each > 1)
    _refuse(
        names,
        is_missing,
        "how a missing value is written. Fill in or remove those rows. If it is a real name, give it another.",
    )


def _refuse_rounded(names: pd.Series, rows_of_each: np.ndarray) -> None:
    """Spreadsheets show six digits of a long number and store fifteen. The digits after those come back as zeros."""
    if not names.str.len().max() >= 12:
        return
    long_numbers = names[names.str.isdigit()]
    # Zeros in a few names can be chance, unless there are many zeros.
    for shortest, digits_kept, fewest_names in ((12, 6, 1), (16, 15, 5)):
        long_numbers = long_numbers[long_numbers.str.len() >= shortest]
        digits = long_numbers.str.strip("0").str.len()
        if len(long_numbers) >= fewest_names and digits.max() <= digits_kept:
            is_repeated = pd.Series(rows_of_each > 1, names.index)[long_numbers.index]
            _refuse(
                names,
                is_repeated & ~long_numbers.str.startswith("0"),
                f"a number that seems to have been rounded, since all the long ones end in zeros. {AS_TEXT} "
                "If the numbers are right, put a letter before each.",
            )


def loose_spelling(names: pd.Series) -> pd.Series:
    """The same text for names that differ only in case, accents or separators."""
    if not names.str.isascii().all():
        names = names.str.normalize("NFKD").str.replace("[\u0300-\u036f]", "", regex=True).str.casefold()
    names = names.str.lower().str.replace("_", " ").str.replace("-", " ")
    return names.str.replace(" +", " ", regex=True) if names.str.contains("  ", regex=False).any() else names


def _settle_spellings(names: pd.Series, rows_of_each: np.ndarray, similar_names: SimilarNames) -> pd.Series:
    loose = loose_spelling(names)
    if loose.equals(names) or loose.nunique() == names.nunique():
        return names
    spellings = pd.DataFrame({"name": names, "loose": loose, "rows": rows_of_each}).dropna()
    spellings = spellings.sort_values(["rows", "name"], ascending=[False, True])
    commonest = spellings.groupby("loose").name.transform("first").reindex(names.index)
    is_other_spelling = names.notna() & (names != commonest)
    if similar_names == "same":
        return commonest.rename(names.name)
    if similar_names == "different":  # numbered, so that a second cleaning takes them as they are
        number = spellings.groupby("loose").name.rank(method="dense").astype(int).astype("str")
        return names.mask(is_other_spelling, names + " #" + number.reindex(names.index))
    row = int(is_other_spelling.idxmax())
    raise InputError(
        f"Data row {row + 1} has {names.name} '{names[row]}', and another row has '{commonest[row]}'. Spell them "
        "alike if they are the same, and rename one if they are not. In a study file you can instead set "
        'similar_names = "same" or "different".'
    )
