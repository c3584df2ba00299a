"""What the data decides where the user set nothing: the folds, and how many of them are trained."""

from ..data.splits import start_of_validation
from ..data.timeline import Timeline
from ..errors import InputError
from ..models import model_class
from .settings import Settings

FOLDS = {"fast": (5, 1), "default": (5, 3), "best": (10, 3), "paper": (5, 1)}
"""Model folds, and table folds in each."""
TRAINED_ANSWERS = {"fast": 40_000, "default": 140_000, "best": 15_000_000, "paper": 7_500_000}
"""As many folds are trained as fit in this many answers, and at least one."""
FEWEST_FOR_FOLDS = 3_000
"""On a smaller log the models hardly move the baseline, so one fold is trained."""
RECURRENT_ANSWERS = 400_000
"""From this many on, a few seconds of the LSTM forecast better than as many of trees."""
LARGE = 1_500_000
"""From this many answers on, there are five table folds."""
FEWEST_EARLIER, EARLIER_SHARE = 10, 0.25
"""A split by time must leave this many answers to learn from, and this share where there are students to split."""


def plan(settings: Settings, training: Timeline, students: int, source: str) -> Settings:
    """Settle what the user left open, by the preset and the training rows, which are those of `students` students."""
    preset, answers = settings.preset, len(training.known)
    unit = settings.fold_unit or _unit(settings, training, students)
    if unit == "time" and not training.by_calendar:
        raise InputError(f'{source}: fold_unit = "time" needs a forecast on a shared clock.')
    if settings.fold_unit == "time" and not _splits_by_time(training):
        raise InputError(f'{source}: fold_unit = "time" needs {FEWEST_EARLIER} answers before the last two dates.')
    if unit != "time" and students < 2:
        if training.by_calendar and not settings.fold_unit:
            raise InputError(
                f"{source}: a forecast is checked on its last dates, and too few answers come before them. "
                f"One learner's log needs three dates or times, with {FEWEST_EARLIER} answers before the last two."
            )
        raise InputError(f"{source}: one student has nearly all the answers. A fit needs answers from several.")

    affordable = round(TRAINED_ANSWERS[preset] / answers)
    trained = 1 if answers < FEWEST_FOR_FOLDS and preset in ("fast", "default") else max(affordable, 1)
    folds, tables = FOLDS[preset]
    if affordable <= 1 and preset == "default" and not settings.trained_folds:  # its one model learns from more
        folds, tables = 10, 1
    if answers >= LARGE:
        folds, tables = 5, 1
    folds = min(settings.folds or folds, students if settings.folds else max(students // 3, 2))
    trained = min(settings.trained_folds or trained, folds)
    if unit == "time":
        folds, trained = 2, 1
    decided: dict = {"mode": training.mode, "fold_unit": unit, "folds": folds, "trained_folds": trained}
    decided["tables_per_fold"] = 1 if training.by_calendar else settings.tables_per_fold or tables
    if settings.bagging is None:
        decided["bagging"] = preset == "best" or (not training.forecasts and 1 < trained < folds)
    if preset == "fast" and not settings.models and training.forecasts and answers >= RECURRENT_ANSWERS:
        decided["models"] = ["lstm"]
    return _sized(settings.model_copy(update=decided), min(answers, settings.max_rows)).with_models()


def _sized(settings: Settings, answers: int) -> Settings:
    """With the models' settings that follow the size of the log. The `paper` preset has its own sizes."""
    model = dict(settings.model)
    for name in settings.with_models().model if settings.preset != "paper" else []:
        kind = model_class(name)
        model[name] = kind.for_size(answers) | kind.PRESETS.get(settings.preset, {}) | model.get(name, {})
    return settings.model_copy(update={"model": model})


def _unit(settings: Settings, training: Timeline, students: int) -> str:
    if training.by_calendar:
        return "time" if _splits_by_time(training, EARLIER_SHARE if students > 1 else 0) else "students"
    return "rows" if settings.preset == "paper" and not training.forecasts else "students"


def _splits_by_time(training: Timeline, share: float = 0) -> bool:
    """Whether some answers come late enough to stop on, and at least `share` of them come before."""
    earlier = training.log.time[training.known] < start_of_validation(training)
    return bool(max(FEWEST_EARLIER, share * len(earlier)) <= earlier.sum() < len(earlier))
