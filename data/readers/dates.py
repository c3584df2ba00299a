"""Read dates and epoch numbers as seconds since 1970. A date without a time zone is taken as UTC."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..profile import DAY
from .cells import NUMBER, number_values
from .schema import DateOrder
from .tables import Column, matching

NUMERIC_DATE = r"(?P<a>\d\d?)[./-] ?(?P<b>\d\d?)[./-] ?(?P<c>\d{4}|\d\d)(?P<rest>$|[ ,T].*)"
FULL_DATE = r"\d{4}\D+\d\d?\D+\d.*|\d{8}(t?\d{4}.*)?|.*[a-z]{3}.*\d.*[ ,]\d{4}.*|.*\d.*[a-z]{3}.*\d\d.*"
SPELLINGS = ("ISO8601", "%Y-%m-%d %I:%M:%S %p", "%Y-%m-%d %I:%M %p", "mixed")  # the last is general, but slow
EPOCH_SECONDS = (1e8, 5e9)  # 1973 to 2128
SPREADSHEET_DAYS = (25_569, 73_050)  # 1970 to 2099, counted from 1900


def holds_numbers(column: Column) -> bool:
    """Whether the column holds plain numbers, other than dates such as 20240131."""
    compact_date = r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?"
    numbers = matching(column.values, rf"{NUMBER}|\d+,\d+")
    return bool(numbers.all() and not matching(column.values, compact_date).all())


def epoch_values(column: Column) -> np.ndarray | None:
    """Each distinct number as a time, in whichever unit makes them all plausible. None if no unit does."""
    numbers = number_values(column)
    low, high = numbers.min(), numbers.max()
    for per_second in (1, 1e3, 1e6, 1e9):
        if EPOCH_SECONDS[0] <= low / per_second and high / per_second <= EPOCH_SECONDS[1]:
            return (numbers / per_second).round(3)
    like_days = "date" in column.name.lower() or (numbers % 1).any()
    if SPREADSHEET_DAYS[0] <= low and high <= SPREADSHEET_DAYS[1] and like_days:
        return ((numbers - SPREADSHEET_DAYS[0]) * DAY).round()
    return None


def choose_date_order(column: Column, preferred: DateOrder | None) -> DateOrder | None:
    """The preferred order if the dates allow it, or else the only one that they allow. None if it does not matter."""
    numeric = matching(column.values, NUMERIC_DATE)
    if not numeric.any():
        return None
    parts = pc.extract_regex(column.values.filter(numeric), f"^{NUMERIC_DATE}")
    a, b, c = (parts.field(name).cast(pa.int32()).to_numpy() for name in "abc")
    short_years = (c < 100) & (pc.utf8_length(parts.field("a")).to_numpy() == 2)
    fits: dict[DateOrder, np.ndarray] = {"dmy": b <= 12, "mdy": a <= 12, "ymd": (b <= 12) & short_years & (c <= 31)}
    possible = [order for order, fit in fits.items() if fit.all()]
    if preferred in possible:
        return preferred
    if not possible:
        numeric[numeric] = ~max(fits.values(), key=np.sum)
        column.refuse(numeric, "has its day and month in another order than other dates. Write them all one way.")
    if len(possible) > 1:
        numeric[numeric] = (a != b) | ("ymd" in possible)
        choices = " or ".join(f"--date-order {order}" for order in possible)
        column.refuse(numeric, f"could be read in more than one way. Choose with {choices}.")
        return None
    return possible[0]


def date_values(values: pa.Array, order: DateOrder | None) -> np.ndarray:
    """Each distinct value as a time, or NaN."""
    year_first = {"dmy": r"\3-\2-\1\4", "mdy": r"\3-\1-\2\4", "ymd": r"\1-\2-\3\4"}[order or "dmy"]
    numeric = matching(values, NUMERIC_DATE)
    if numeric.any():
        turned = pc.replace_substring_regex(values, f"^{NUMERIC_DATE}", year_first)
        for short_year, century in ((r"^([0-6]\d-)", r"20\1"), (r"^([7-9]\d-)", r"19\1")):
            turned = pc.replace_substring_regex(turned, short_year, century)
        values = pc.if_else(numeric, turned, values)
    # The general parser would read GMT+2 as two hours behind.
    values = pc.replace_substring_regex(values, r"(?:GMT|UTC) ?([+-]\d[\d:]*)$", r"\1")
    # The general parser would complete a bare time or month from today's date.
    texts = pc.if_else(matching(values, FULL_DATE), values, None).to_numpy(zero_copy_only=False)
    seconds = np.full(len(texts), np.nan)
    for spelling in SPELLINGS:
        if (unread := np.isnan(seconds)).any():
            seconds[unread] = _seconds(texts[unread], spelling)
    return seconds


def _seconds(texts: np.ndarray, spelling: str) -> np.ndarray:
    moments = pd.to_datetime(texts, format=spelling, errors="coerce", utc=True, cache=False).as_unit("ms")
    return np.where(moments.isna(), np.nan, moments.asi8 / 1000)
