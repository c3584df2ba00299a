"""Every setting of a run: from a config file and options, to the complete set that `config.toml` records."""

import tomllib
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar

import tomli_w
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from ..data.readers.schema import Schema
from ..errors import InputError
from ..models import ADDED_MODELS, PRESET_MODELS, REGISTRY, model_class
from .store.old_settings import without_old_defaults

if TYPE_CHECKING:  # the command line reads this file for its options, so it imports nothing heavy
    from ..ensemble.settings import StackSettings
    from ..models.base import ModelSettings

Preset = Literal["fast", "default", "best", "paper"]
Checked = TypeVar("Checked", bound=BaseModel)

CONFIG_FORMAT = {"format": 2}
"""Marks the settings files that we write, to tell them from those of 0.1.0."""
OF_THIS_MACHINE = {"device", "workers", "ray", "template"}
"""A run may be moved or come from a stranger, so a refit takes none of these from it."""


class Settings(BaseModel):
    """None means that the preset and the data decide. A field with a description is an option of the command line."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    mode: Literal["fill", "forecast"] | None = Field(
        None, description="Fill in missing answers, or forecast next ones."
    )
    preset: Preset = Field("default", description="How much time to spend.")
    models: list[str] | None = Field(None, min_length=1, description="The models to use, such as lightgbm,bst.")
    metric: Literal["log_loss", "auc", "accuracy"] = Field(
        "log_loss", description="What the stack, tuning and the leaderboard go by."
    )
    holdout_from: str | None = Field(None, description="A backtest: hold out the answers from this date on.")
    time_limit: float | None = Field(None, gt=0, description="Seconds for the whole run.")
    device: str = Field("auto", description="auto, cpu, cuda or mps.")
    seed: int = Field(0, ge=0, lt=2**31 - 100, description="Seeds the folds and the training, never the holdout.")
    workers: int | None = Field(None, ge=1, description="How many cores to use. By default, all.")
    ray: str | None = Field(None, description="The address of a Ray cluster to train on.")
    template: str | None = Field(None, description="Another competition's sample submission, to fill in.")
    folds: int | None = Field(None, ge=2, le=20, description="How many folds there are.")
    trained_folds: int | None = Field(
        None, ge=1, description="How many folds get a model. By default, as many as the data pays for."
    )
    tables_per_fold: int | None = Field(None, ge=1, le=6)
    fold_unit: Literal["students", "rows", "time"] | None = None
    max_rows: int = Field(2_000_000, ge=100)
    bagging: bool | None = None
    columns: Schema = Schema()
    model: dict[str, dict[str, Any]] = {}
    stack: dict[str, Any] = {}

    @field_validator("models", mode="before")
    @classmethod
    def _split_at_commas(cls, names: Any) -> Any:
        names = [names] if isinstance(names, str) else names
        if not isinstance(names, list | tuple):
            return names
        return [part.strip().lower() for name in names for part in str(name).split(",") if part.strip()]

    @field_validator("holdout_from", mode="before")
    @classmethod
    def _date_as_text(cls, day: Any) -> Any:
        return day.isoformat() if isinstance(day, date) else day

    @classmethod
    def gather(cls, config: str | Path | None, options: dict[str, Any]) -> Self:
        """What the user gave, with every setting of the models spelled out."""
        return cls.given(config, options).with_models()

    @classmethod
    def given(cls, config: str | Path | dict[str, Any] | None, options: dict[str, Any]) -> Self:
        """A config's settings under the options that are not None. Column options may stand beside the rest."""
        values = config if isinstance(config, dict) else _read_config(Path(config)) if config else {}
        given = {name: str(v) if isinstance(v, Path) else v for name, v in options.items() if v is not None}
        columns = {name: given.pop(name) for name in Schema.model_fields if name in given}
        merged = overlay(overlay(values, given), {"columns": columns})
        merged.pop("format", None)
        settings = check(cls, merged, str(config) if isinstance(config, str | Path) else "The options")
        if settings.device not in ("auto", "cpu") and not settings.ray:
            from ..models.networks.devices import resolve_device

            resolve_device(settings.device)
        return settings

    def as_given(self) -> dict[str, Any]:
        """Only what was set, so that the defaults of the day apply to the rest."""
        return self.model_dump(mode="json", exclude_unset=True, exclude_none=True)

    @property
    def cores(self) -> int:
        import joblib

        return self.workers or joblib.cpu_count()

    def with_models(self) -> Self:
        """Spell out every setting of the chosen models and of the stacker."""
        chosen = self.models or PRESET_MODELS.get(self.preset, [*REGISTRY])
        names = list(dict.fromkeys([*chosen, *ADDED_MODELS.get()]))
        for name in self.model.keys() - REGISTRY.keys():
            model_class(name)
        model = {name: self.of_model(name).model_dump(mode="json") for name in names}
        return self.model_copy(
            update={"models": names, "model": model, "stack": self.of_stack().model_dump(mode="json")}
        )

    def of_model(self, name: str) -> "ModelSettings":
        from ..features.registry import check_names

        model, source = model_class(name), f"[model.{name}]"
        settings = check(model.Settings, model.PRESETS.get(self.preset, {}) | self.model.get(name, {}), source)
        check_names(set(settings.features) - {"*"}, settings.skip, self.columns.extra or [], source)
        return settings

    def reads(self, family: str) -> bool:
        """Whether any of the chosen models reads a feature family."""
        return any(self.of_model(name).reads(family) for name in self.model)

    def of_stack(self) -> "StackSettings":
        from ..ensemble.settings import StackSettings

        return check(StackSettings, StackSettings.PRESETS.get(self.preset, {}) | self.stack, "[stack]")

    def to_toml(self) -> str:
        return tomli_w.dumps(CONFIG_FORMAT | self.model_dump(mode="json", exclude_none=True, exclude={"ray"}))


def check(kind: type[Checked], values: dict[str, Any], source: str) -> Checked:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise InputError(f"{source}: {'.'.join(map(str, first['loc']))}: {cause}.") from None


def _read_config(path: Path) -> dict[str, Any]:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read the config file {path}: {error}. It should be TOML, like a run's config.toml."
        ) from None
    return values if "format" in values else without_old_defaults(values)


def overlay(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {k: overlay(under[k], v) for k, v in over.items() if isinstance(v, dict) and isinstance(under.get(k), dict)}
    return under | over | both
