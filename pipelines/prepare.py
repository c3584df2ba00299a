"""From a user's data to a problem: read it, choose the mode, and find duplicate students."""

from dataclasses import replace
from os import PathLike

import numpy as np
import pyarrow as pa

from ..data.duplicates import find_twins, repeats_are_echoes
from ..data.readers.formats import Source, as_source
from ..data.readers.reading import read_dataset
from ..data.timeline import Timeline
from .modes import choose_mode
from .problem import Problem, pose
from .runtime.messages import logger
from .runtime.screen import Screen
from .settings import Settings


def source_name(source: Source | str) -> str:
    return str(source) if isinstance(source, str | PathLike) else "The data frame"


def prepare(data: Source | str, test: Source | str | None, settings: Settings, screen: Screen) -> Problem:
    with screen.stage("reading"):
        source = source_name(data)
        dataset = read_dataset(as_source(data), settings.columns, None if test is None else as_source(test))
        mode, reason = choose_mode(dataset, settings, source)
        notes, log = [*dataset.notes, reason], dataset.log
        if mode == "forecast" and (undated := log.labelled & np.isnan(log.time)).any():
            notes = [*notes, f"{undated.sum():,} answers have no time, so a forecast cannot use them."]
            log = log.hide(undated)
        order = log.timeline_order()
        place = np.empty(len(order), int)
        place[order] = np.arange(len(order))
        timeline = Timeline(log.take(order), mode)
        dataset = replace(dataset, log=timeline.log, test_rows=place[dataset.test_rows])
        del log, order, place
        pa.default_memory_pool().release_unused()  # or Arrow keeps what the files' text took
        original = find_twins(timeline.log)
    for note in notes:
        logger.info(note)

    log, is_copy = timeline.log, original != np.arange(len(original))
    if repeats_are_echoes(log):
        logger.warning(
            "Repeated answers to a question nearly always have the same outcome, and no id or exact time tells them "
            "apart. They count as further attempts. If the file lists answers twice, delete the copies, or the scores "
            "will be too good."
        )
    if is_copy.any():
        names, first = log.catalog.students, np.flatnonzero(is_copy)[0]
        logger.info(
            f"{is_copy.sum():,} students duplicate another under a different id ({names[first]} and "
            f"{names[original[first]]}, for one). Only one of each is trained on and scored."
        )
    return pose(dataset, timeline, original, settings, source)
