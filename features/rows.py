"""Runs every feature family over some students' rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ..data.log import UNKNOWN
from ..data.timeline import Timeline
from . import classmates, counts, difficulty, exposure, habits, options, partners, peers, process, recipe, sequence
from .ability import ability_columns, soften
from .arrays import Columns, lookup, numbered, unit_rows


@dataclass(frozen=True)
class Rows:
    """A timeline with the fitted tables, and the quantities that several families share."""

    tables: dict[str, Columns]
    timeline: Timeline
    fold: np.ndarray

    @cached_property
    def question(self) -> Columns:
        return difficulty.question_columns(self.tables["questions"], self.timeline.log, self.fold)

    @cached_property
    def topic(self) -> np.ndarray:
        return difficulty.topics(self.timeline.log)

    @cached_property
    def spread(self) -> np.ndarray:
        """The variances of ability and of the knack for a topic."""
        return self.tables["weights"]["spread"]

    @cached_property
    def chance(self) -> np.ndarray:
        """P(correct) for a student of whom nothing is known."""
        return expit(soften(self.question["easiness"].astype(float), self.spread.sum())).clip(0.01, 0.99)

    @cached_property
    def residual(self) -> np.ndarray:
        log = self.timeline.log
        return np.where(log.labelled, log.correct - self.chance, 0.0)

    @cached_property
    def key(self) -> np.ndarray:
        return options.key_chances(self.tables["options"], self.tables["key_changes"], self.timeline, self.fold)

    @cached_property
    def answers(self) -> process.Answers:
        timeline, log = self.timeline, self.timeline.log
        concepts = log.catalog.question_concepts[log.question]
        level = lookup(log.catalog.concept_level, concepts, UNKNOWN)
        depth = level if log.catalog.concept_level.any() else level + 1  # sharing the root of a tree says nothing
        quiz = log.categories.get("quiz", np.full(len(log), UNKNOWN))
        # Which questions go together is learned from whole histories, so a forecast must do without it.
        set_with = self.tables["exposure"]["vectors"][:, : 0 if timeline.forecasts else None]
        return process.Answers(
            concepts=concepts.astype(np.int32),
            concept_weights=unit_rows(np.sqrt(depth.clip(0), dtype=np.float32)),
            labels=np.column_stack([self.topic, log.question, quiz]).astype(np.int32),
            set_with=np.ascontiguousarray(lookup(set_with, log.question), np.float32),
            factors=lookup(self.tables["questions"]["loadings"], log.question, fold=self.fold),
            places=np.column_stack([self.question["easiness"], timeline.step, timeline.moment]),
            residual=self.residual,
            weight=self.chance * (1 - self.chance),
        )

    def class_signs(self) -> Columns:
        """The classmates' columns, and under "picks" their wrong options. Only these read other students' rows."""
        timeline, log = self.timeline, self.timeline.log
        if not classmates.has_classmates(timeline):
            return {}
        columns = classmates.classmate_columns(timeline, self.residual, self.chance, self.topic)
        return columns | {"picks": classmates.class_totals(timeline, options.wrong_picks(log), log.question)}

    def columns(self, class_signs: Columns, wanted: np.ndarray) -> tuple[Columns, Columns]:
        """Every numeric feature by its full name, and the pulls [rows, options] on the wrong options.

        The two costly families, the process and the peers, are worked out for the `wanted` rows only.
        """
        timeline, log, tables = self.timeline, self.timeline.log, self.tables
        easiness = self.question["easiness"]
        ability = ability_columns(timeline, easiness, self.topic, self.spread)
        partnered, partner_pull = partners.partner_columns(
            timeline, tables["exposure"]["partners"], tables["pairs"], self.fold, self.residual
        )
        families = {
            "partners": partnered,
            "counts": counts.count_columns(timeline, self.topic),
            "recipe": recipe.recipe_columns(timeline),
            "difficulty": self.question,
            "ability": ability,
            "process": process.process_columns(timeline, self.answers, tables["weights"]["kernel"], wanted),
            "exposure": exposure.exposure_columns(timeline, tables["exposure"], self.question, self.topic),
            "sequence": sequence.sequence_columns(timeline, self.residual, self.topic),
            "pace": sequence.pace_columns(timeline, tables["pace"], self.residual),
            "class": {name: column for name, column in class_signs.items() if name != "picks"},
        }
        families["habits"] = {}
        for name, values in recipe.given_numbers(timeline).items():
            families["habits"] |= habits.habit_columns(timeline, name, values, self.residual)
        picks = {"class": class_signs["picks"]} if class_signs else {}
        if not timeline.forecasts:
            place = np.cumsum(timeline.first == np.arange(len(log))) - 1
            profiles = exposure.student_profiles(place, log.question, place[-1] + 1, tables["exposure"]["vectors"])
            profile, set_with = profiles[place], self.answers.set_with
            families["profile"] = numbered("student", profile[:, :8]) | numbered("question", set_with[:, :8])
            families["peers"], peer_picks = peers.peer_columns(
                tables["peers"], tables["students"]["ability"], timeline, self.fold, easiness, profile, wanted
            )
            picks |= dict(zip(peers.KINDS, peer_picks.transpose(1, 0, 2), strict=True))
        pulls = {}
        if "options" in tables:
            share = options.wrong_shares(tables["options"], log, self.fold)
            pulls = options.option_pulls(timeline, tables["options"], self.fold, self.key, ability["overall"])
            pulls["partners"] = partner_pull
            pulls |= {name: options.lift(counts, share) for name, counts in picks.items()}
            families["options"] = options.option_columns(
                timeline, tables["options"], self.fold, self.key, pulls, self.topic
            )
        named = {f"{family}.{name}": column for family, found in families.items() for name, column in found.items()}
        return named, pulls
