"""report.html: what a run found about its students and questions, and how good its predictions are."""

from pathlib import Path

from ...data.log import AnswerLog
from ..store.folder import RunFolder
from .class_sections import class_part, is_class
from .diagnosis import Diagnosis
from .model_sections import model_part
from .page import write_parts


def write_report(folder: RunFolder, diagnosis: Diagnosis, log: AnswerLog) -> Path:
    """A class or an exam comes first, unless the run was given rows to predict. `log` is in timeline order."""
    parts = [model_part(folder, log), class_part(diagnosis, log)]
    if is_class(diagnosis) and "predictions" not in folder.manifest()["stages"]:
        parts.reverse()
    path = folder.path / "report.html"
    write_parts(path, f"answercast: {folder.path.resolve().name}", parts)
    return path
