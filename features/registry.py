"""The feature families. A new one is a file with a `Family` subclass, and a line in `FAMILIES`."""

from collections.abc import Callable, Iterable
from contextvars import ContextVar

from ..data.timeline import Timeline
from ..errors import InputError
from .families.ability import Ability
from .families.baseline import Baseline
from .families.classmates import Classmates
from .families.counts import Counts
from .families.difficulty import Difficulty, OnlineDifficulty
from .families.duration import Duration, OnlineDuration
from .families.exposure import Exposure, OnlineExposure
from .families.gaussian_process import GaussianProcess
from .families.habits import Habits
from .families.options import Options
from .families.pace import Pace
from .families.partners import Partners
from .families.paths import Paths
from .families.peers import Peers
from .families.profile import Profile
from .families.recipe import Recipe
from .families.sequence import Sequence
from .families.shares import OnlineShares, Shares
from .families.state import State
from .family import Family
from .ids import USUAL_IDS

FAMILIES: list[type[Family]] = [
    *(Difficulty, OnlineDifficulty, Shares, OnlineShares, Duration, OnlineDuration),
    *(Recipe, Ability, State, Profile, GaussianProcess, Exposure, OnlineExposure, Counts, Sequence, Pace),
    *(Habits, Paths, Partners, Peers, Classmates, Options),
]
"""Each comes after those that it uses. Two may share a name if no log supports both."""
ALWAYS = ("difficulty", "shares")
"""Every model starts from these."""
ADDED_FAMILIES: ContextVar[tuple[type[Family], ...]] = ContextVar("added families", default=())
"""The plug-ins of the call that is running."""


def built_in_names() -> list[str]:
    return list(dict.fromkeys([*(kind.name for kind in FAMILIES), Baseline.name]))


def family_names() -> list[str]:
    return [*built_in_names(), *(kind.name for kind in ADDED_FAMILIES.get())]


def family_versions() -> dict[str, int]:
    return {kind.__name__: kind.version for kind in FAMILIES} | {"Baseline": Baseline.version}


def check_names(families: Iterable[str], skipped: Iterable[str], extras: Iterable[str], source: str) -> None:
    """Refuse a misspelt family. A skipped name may also be one feature's, or an id's."""
    others = (name.partition(".")[0] for name in skipped if name not in extras and not USUAL_IDS.fullmatch(name))
    if unknown := sorted({*families, *others} - set(family_names())):
        raise InputError(f"{source}: there is no feature family {unknown[0]!r}. They are: {', '.join(family_names())}.")


def choose_families(timeline: Timeline, is_read: Callable[[str], bool]) -> dict[str, Family]:
    """The families that the log supports and that are read, with those that they use, and then the baseline."""
    kinds = [*FAMILIES, *ADDED_FAMILIES.get()]
    supported = {family.name: family for kind in kinds if (family := kind()).supports(timeline)}
    needed = {name for name in supported if name in ALWAYS or is_read(name)}
    for name, family in reversed(supported.items()):
        if name in needed:
            needed.update(family.uses)
            _check_calendar(family, timeline)
    return {name: family for name, family in supported.items() if name in needed} | {Baseline.name: Baseline()}


def _check_calendar(family: Family, timeline: Timeline) -> None:
    if timeline.by_calendar and not family.tables_optional and family.overrides("fit", "fit_unlabelled"):
        raise InputError(
            f"The family {family.name} fits tables, which in a forecast by the calendar would hold later answers. "
            'Give it scope = "everybody" and use timeline.everybody.totals, or give it needs = ("folds",).'
        )
