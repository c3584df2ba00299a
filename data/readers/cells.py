"""Read the cells of a column as ids, options, numbers or outcomes."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..codes import combined_codes
from .tables import Column, Table, matching

MISSING = r"na|n/a|#n/a|<na>|nan|nat|null|\\n|\.|-+"  # but in a column of ids these are names
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?"
NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
ROUNDED_ID = r"\d[.,]\d+e\+(1[1-9]|2\d)"


def without_missing(column: Column, codes: Iterable[str] | None = None) -> Column:
    """Blank the cells that spell out a missing value, or hold one of the user's `codes` for it."""
    missing = matching(column.values, MISSING) | among(column, codes)
    return column.respell(pc.if_else(missing, None, column.values)) if missing.any() else column


def among(column: Column, codes: Iterable[str] | None) -> np.ndarray:
    """Which distinct values are one of the codes, in either letter case. `9.0` is `9`."""
    if not codes:
        return np.zeros(len(column.values), bool)
    return matching(column.values, rf"({'|'.join(map(re.escape, codes))})([.,]0+)?")


def as_first_written(ids: pa.Array) -> pa.Array:
    """Ids without a float's `.0`, no-break spaces, or the apostrophe that keeps a spreadsheet from running them."""
    spaced = pc.replace_substring(ids, NO_BREAK_SPACE, " ")
    whole = pc.replace_substring_regex(spaced, r"(^|\| )(-?\d+)\.0+( |$)", r"\1\2\3")
    return pc.replace_substring_regex(whole, r"(^|\| )'\s*([=+@-])", r"\1\2")


def read_ids(table: Table, names: list[str]) -> Column:
    """Ids as they were written. Those that span several columns are joined with ` | `."""
    parts = [_with_one_kind_of_space(table.column(name)) for name in names]
    for part in parts:
        part.refuse(
            matching(part.values, ROUNDED_ID),
            "is a long id that was rounded as a number. Export the column again, as text.",
        )
        part.refuse(pc.equal(part.values, "#N/A").to_numpy(zero_copy_only=False), "is a failed lookup. Fill in the id.")
    blank = np.logical_and.reduce([part.blank for part in parts])
    if blank.any():
        parts[0].fail(int(blank.argmax()), "the id is blank. Fill it in, or delete the row.")
    return parts[0] if len(parts) == 1 else _combine(parts)


def _with_one_kind_of_space(ids: Column) -> Column:
    """An id with a no-break space is the one that has an ordinary space there, if the column holds that too."""
    spaced = pc.replace_substring(ids.values, NO_BREAK_SPACE, " ")
    return ids if spaced == ids.values else ids.respell(pc.if_else(pc.is_in(spaced, ids.values), spaced, ids.values))


def _combine(parts: list[Column]) -> Column:
    codes = combined_codes(*(part.codes for part in parts))
    example = np.empty(codes.max(initial=-1) + 1, np.int64)
    example[codes] = np.arange(len(codes))
    texts = []
    for part in parts:
        escaped = pc.replace_substring_regex(part.values, r"([\\|])", r"\\\1")  # so that no two ids join alike
        texts.append(escaped.take(pa.array(part.codes[example], mask=part.blank[example])).fill_null(""))
    return replace(parts[0], values=pc.binary_join_element_wise(*texts, " | "), codes=codes.astype(np.int32))


def read_answer_ids(table: Table, names: list[str]) -> np.ndarray:
    """A 64-bit hash of each row's answer id, or 0. `7.0` is `7`, since ids with gaps often pass through floats."""
    cells = table.cells[names[0]] if len(names) == 1 else _joined_cells(table, names)
    return np.concatenate([np.zeros(0, np.uint64), *(_hash_ids(chunk) for chunk in cells.chunks)])


def _joined_cells(table: Table, names: list[str]) -> pa.ChunkedArray:
    ids = read_ids(table, names)
    return pa.chunked_array([ids.values.take(ids.codes)])


def _hash_ids(cells: pa.Array) -> np.ndarray:
    """Nearly every id is distinct, so plain integers are hashed without becoming Python strings."""
    cells = pc.utf8_trim_whitespace(cells).fill_null("")
    cells = pc.if_else(pc.ends_with(cells, ".0"), pc.utf8_slice_codeunits(cells, 0, -2), cells)
    integer = matching(cells, r"0|[1-9]\d{0,17}")
    hashes = np.zeros(len(cells), np.uint64)
    hashes[integer] = pd.util.hash_array(cells.filter(integer).cast(pa.uint64()).to_numpy() + np.uint64(1))
    if not integer.all():
        others = cells.filter(~integer)
        hashed = pd.util.hash_array(others.to_numpy(zero_copy_only=False), categorize=False)
        hashes[~integer] = np.where(matching(others, f"|{MISSING}|{ROUNDED_ID}"), np.uint64(0), hashed)
    return hashes


def read_categories(column: Column) -> Column:
    """Labels, among which `7.0` is `7`."""
    column = without_missing(column)
    return column.respell(pc.replace_substring_regex(column.values, r"^(-?\d+)\.0+$", r"\1"))


def read_options(column: Column, missing: Iterable[str] | None = None) -> Column:
    """Option labels, among which `b` is `B` and `TRUE` is `true`."""
    column = read_categories(without_missing(column, missing) if missing else column)
    any_case = matching(column.values, r"\pL|true|false|yes|no")
    return column.respell(pc.if_else(any_case, pc.utf8_upper(column.values), column.values))


def number_values(column: Column) -> np.ndarray:
    """Each distinct value as a number, or NaN. A comma is a decimal mark, unless it could separate thousands."""
    values = column.values
    with_comma = matching(values, r"[+-]?\d+,\d+")
    if with_comma.any():
        if matching(values.filter(with_comma), r"[+-]?[1-9]\d{0,2},\d{3}").all():
            column.refuse(with_comma, "could be thousands or a decimal. Write these numbers without commas.")
        values = pc.replace_substring(values, ",", ".")
    return pc.if_else(matching(values, NUMBER), values, None).cast(pa.float64()).to_numpy(zero_copy_only=False)


def is_numeric(column: Column) -> bool:
    return not np.isnan(number_values(without_missing(column))).any()


def read_numbers(column: Column, fix: str) -> np.ndarray:
    column = without_missing(column)
    numbers = number_values(column)
    column.refuse(~np.isfinite(numbers), f"is not a number. {fix}")
    return column.spread(numbers, np.nan)


def read_probabilities(column: Column) -> np.ndarray:
    fix = "A --member column needs a probability from 0 to 1 in every row."
    numbers = read_numbers(column, fix)
    if (bad := ~((numbers >= 0) & (numbers <= 1))).any():
        row = int(bad.argmax())
        problem = "the cell is blank" if np.isnan(numbers[row]) else f"{numbers[row]:g} is out of range"
        column.fail(row, f"{problem}. {fix}")
    return numbers.astype(np.float32)
