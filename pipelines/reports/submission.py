"""Submission files: the challenge's zips, and other competitions' templates."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd

from ...data.readers.cells import read_ids
from ...data.readers.columns import USUAL_NAMES, plain
from ...data.readers.formats import open_table
from ...data.readers.tables import listed, quoted
from ...errors import InputError
from ...files import atomic_write, claim

OPTION_PREFIX = "p_option_"

# Patterns for the whole name of a template's column, after `plain`.
PROBABILITY_NAME = re.compile(r"p|pcorrect|.*prob(a|s|ability|abilities)?|prob(a|ability)?(of)?correct")
OPTION_NAME = re.compile(f"(predicted)?({USUAL_NAMES['option']})")
OUTCOME_NAME = re.compile(f"(predicted)?(?!score)({USUAL_NAMES['correct']})")
PREDICTION_NAME = re.compile(r"pred(iction|icted)?s?|target|expected|score|y|ypred")
# A column for one option, such as `B`, `option_2` or `p_option_maybe`. The group that matches is its label.
ONE_OPTION = re.compile(r"(?:p_)?(?:option|choice)[_ ](.+)|(?:.*[_ .-]|option|choice|class|p)?([a-z]|\d+)", re.I)


class Fill(Enum):
    """What a column of a template receives. A column for one option is given as that option's label instead."""

    PROBABILITY = auto()
    ZERO_OR_ONE = auto()
    TRUE_OR_FALSE = auto()
    OPTION = auto()


def write_submissions(predictions: pd.DataFrame, id_columns: Sequence[str], folder: Path) -> list[Path]:
    """Write the task 1 zip and, if there are options, the task 2 zip. The same predictions give the same bytes.

    `id_columns` is the student column, then the question columns.
    """
    ids = {"UserId": _ids(predictions[[id_columns[0]]]), "QuestionId": _ids(predictions[list(id_columns[1:])])}
    labels = {1: {"IsCorrect": _is_correct(predictions).astype(np.int8)}}
    if _options(predictions):
        labels[2] = {"AnswerValue": _likeliest_option(predictions)}
    paths = {task: folder / f"submission_task_{task}.zip" for task in labels}
    for task, path in paths.items():
        _write_zip(pd.DataFrame({**ids, **labels[task]}), path)
    return list(paths.values())


def _ids(columns: pd.DataFrame) -> pd.api.extensions.ExtensionArray:
    """One column's ids as written, or the ids that the reader makes of several."""
    if columns.shape[1] == 1:
        return pd.array(columns.iloc[:, 0], "string")
    table = open_table(columns)
    joined = read_ids(table, table.names)
    return pd.array(joined.values.to_pylist(), "string").take(joined.codes)


def _write_zip(table: pd.DataFrame, path: Path) -> None:
    """The zip gets its name only once it reads back as `table`."""
    member = ZipInfo(path.with_suffix(".csv").name)  # dated 1980, not now
    with atomic_write(claim(path)) as temporary:
        with ZipFile(temporary, "w") as archive:
            archive.writestr(member, table.to_csv(index=False, lineterminator="\n"), ZIP_DEFLATED, compresslevel=1)
        written = pd.read_csv(temporary, compression="zip", dtype=table.dtypes.to_dict(), na_filter=False)
        if not written.equals(table):
            raise RuntimeError(f"{path} does not read back as it was written.")


def _options(predictions: pd.DataFrame) -> list[str]:
    names = [str(name) for name in predictions.columns]
    return [name.removeprefix(OPTION_PREFIX) for name in names[names.index("p_correct") + 1 :]]


def _probabilities(predictions: pd.DataFrame, *columns: str) -> np.ndarray:
    values = predictions[list(columns)].to_numpy()
    if not np.isfinite(values).all():
        raise ValueError(f"The predictions have missing values in {listed(columns)}.")
    return values


def _is_correct(predictions: pd.DataFrame) -> np.ndarray:
    return _probabilities(predictions, "p_correct")[:, 0] >= 0.5


def _likeliest_option(predictions: pd.DataFrame) -> pd.api.extensions.ExtensionArray:
    options = _options(predictions)
    likeliest = _probabilities(predictions, *(OPTION_PREFIX + option for option in options)).argmax(axis=1)
    return pd.array(options, "string").take(likeliest)


def check_template(template: Path, test_table: pd.DataFrame, options: Sequence[str] | None = None) -> None:
    """Raise the InputError that `fill_template` would. Give the log's `options` to have them checked too."""
    _read_template(template, test_table, options)


def fill_template(template: Path, predictions: pd.DataFrame, out: Path) -> None:
    """Write a sample submission to the CSV file `out`, with predictions in place of its sample values."""
    options = _options(predictions)
    sample, rows, targets = _read_template(template, predictions.iloc[:, : -1 - len(options)], options)
    ordered = predictions.iloc[rows]
    for name, fill in targets.items():
        match fill:
            case Fill.PROBABILITY:
                sample[name] = _probabilities(ordered, "p_correct")
            case Fill.ZERO_OR_ONE:
                sample[name] = _is_correct(ordered).astype(np.int8)
            case Fill.TRUE_OR_FALSE:
                spelled = sample[name].dropna().iloc[0]
                case = str.lower if spelled.islower() else str.upper if spelled.isupper() else str.title
                sample[name] = np.where(_is_correct(ordered), case("true"), case("false"))
            case Fill.OPTION:
                sample[name] = _likeliest_option(ordered)
            case str(label):
                sample[name] = _probabilities(ordered, OPTION_PREFIX + label)
    with atomic_write(claim(out)) as temporary:
        sample.to_csv(temporary, index=False, lineterminator="\n")


def _read_template(
    template: Path, test: pd.DataFrame, options: Sequence[str] | None
) -> tuple[pd.DataFrame, np.ndarray, dict[str, Fill | str]]:
    """The template's cells, the test row for each of its rows, and what each target column receives."""
    sample = open_table(template).to_frame()
    own = {plain(str(name)): name for name in test if test[name].notna().any()}
    shared = {name: own[plain(name)] for name in sample if plain(name) in own and not _names_a_target(name)}
    if not shared:
        raise InputError(
            f"{template} shares no id column with the test rows. It has {listed(sample)}, and they have "
            f"{listed(map(str, test))}. Give the id column the same name in both files."
        )
    rows = _match_rows(template, sample[list(shared)], test[list(shared.values())])
    return sample, rows, _choose_targets(template, sample.drop(columns=list(shared)), options)


def _names_a_target(name: str) -> bool:
    return any(kind.fullmatch(plain(name)) for kind in (PROBABILITY_NAME, OPTION_NAME, OUTCOME_NAME, PREDICTION_NAME))


def _match_rows(template: Path, sample_ids: pd.DataFrame, test_ids: pd.DataFrame) -> np.ndarray:
    wanted, known = (
        pd.MultiIndex.from_arrays([ids[name].astype("string").fillna("").str.strip() for name in ids])
        for ids in (sample_ids, test_ids)
    )
    if wanted.equals(known):
        return np.arange(len(known))
    columns = listed(sample_ids)
    for ids, others, problem in [(wanted, known, "are not test rows"), (known, wanted, "of the test data are missing")]:
        if len(stray := ids[~ids.isin(others)]):
            raise InputError(
                f"{template}: {len(stray):,} rows {problem}, the first with {columns} = {listed(stray[0])}. "
                "Give the template that goes with these test rows."
            )
    if not (wanted.is_unique and known.is_unique):
        raise InputError(
            f"{template}: several rows have the same {columns}, so they cannot be matched to the test rows. "
            "Put both files in the same order, or give both a column of row ids."
        )
    return known.get_indexer(wanted)


def _choose_targets(template: Path, spare: pd.DataFrame, options: Sequence[str] | None) -> dict[str, Fill | str]:
    """Among several columns that are not ids, names decide which are targets. The others are kept."""
    labels = {name: found[1] or found[2] for name in spare if (found := ONE_OPTION.fullmatch(name))}
    labels = labels if len(labels) > 1 else {}
    singles = [name for name in spare if name not in labels and (_names_a_target(name) or spare.shape[1] == 1)]
    if not labels and not singles:
        raise InputError(
            f"{template} has no column that is clearly for predictions"
            + (f", among {listed(spare)}" if spare.shape[1] else "")
            + ". Add or rename one as 'probability', 'is_correct' or 'choice'."
        )
    targets = {name: _choose_fill(template, name, spare[name]) for name in singles}
    if options is None:
        return {**targets, **labels}

    if not len(options) and (labels or Fill.OPTION in targets.values()):
        raise InputError(f"{template} asks for options, but the training data has none. Name them with --option.")
    spelling = {option.casefold(): option for option in options}
    shown = [value for name in singles if targets[name] is Fill.OPTION for value in _sample_values(spare[name]) - {"0"}]
    asked = {label.casefold() for label in labels.values()}
    if (asked and asked != spelling.keys()) or not spelling.keys() >= set(shown):
        raise InputError(
            f"{template} has the options {listed(sorted({*asked, *shown}))}, but the training data has "
            f"{listed(options)}. Label them the same way in both."
        )
    return {**targets, **{name: spelling[label.casefold()] for name, label in labels.items()}}


def _sample_values(cells: pd.Series) -> set[str]:
    return set(cells.dropna().drop_duplicates().str.strip().str.casefold())


def _choose_fill(template: Path, name: str, cells: pd.Series) -> Fill:
    values = _sample_values(cells)
    if PROBABILITY_NAME.fullmatch(plain(name)):
        return Fill.PROBABILITY
    if OPTION_NAME.fullmatch(plain(name)):
        return Fill.OPTION
    if any(re.fullmatch(r"\d*\.\d+(e-\d+)?", value) for value in values):
        return Fill.PROBABILITY
    if values and values <= {"true", "false"}:
        return Fill.TRUE_OR_FALSE
    if values - {"0", "1"}:
        return Fill.OPTION
    if values == {"0", "1"} or OUTCOME_NAME.fullmatch(plain(name)):
        return Fill.ZERO_OR_ONE
    raise InputError(
        f"{template}, column {quoted(name)}: its name and values fit both probabilities and labels. "
        "Put 0.5 in one of its cells for probabilities, or both 0 and 1 for labels."
    )
