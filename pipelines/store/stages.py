"""A finished run's stages, and how they become a predictor again."""

import io
import json
from dataclasses import asdict

import pandas as pd

from ...data.storage import dump_arrays, load_arrays
from ...ensemble.combiner import Combiner
from ...ensemble.folds import Folds
from ...ensemble.predictor import Predictor
from ...features.driver import FeatureMaker
from ...models import model_class
from ...models.base import Model, Runtime
from ..settings import Settings
from .folder import Files, RunFolder


def dump_folds(folds: Folds) -> Files:
    plan = asdict(folds)
    students = dump_arrays({"student_fold": plan.pop("student_fold")})
    return {"folds.json": json.dumps(plan).encode(), "folds.safetensors": students}


def restore_folds(files: Files) -> Folds:
    return Folds(load_arrays(files["folds.safetensors"])["student_fold"], **json.loads(files["folds.json"]))


def dump_table(table: pd.DataFrame) -> Files:
    return {"table.parquet": table.to_parquet(index=False)}


def restore_table(files: Files) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(files["table.parquet"]))


def load_predictor(folder: RunFolder, stages: dict, maker: FeatureMaker, settings: Settings, device: str) -> Predictor:
    def load_model(name: str, stage: str) -> Model:
        model = model_class(name)(settings.of_model(name), Runtime(device=device))
        model.restore(folder.read_stage(stage))
        return model

    stack = folder.read_stage(stages["stack"])
    models = {name: [load_model(name, stage) for stage in folds] for name, folds in stages["models"].items()}
    return Predictor(
        maker, restore_folds(stack), models, Combiner.restore(stack, settings.of_stack()), bool(settings.bagging)
    )
