"""Telling what a user chose from what 0.1.0 chose, since its settings files spell out both."""

from typing import Any

LEVELS = [f"subject_level_{level}" for level in range(4)]
# fmt: off
TREES = {
    "features": ["*"], "from_base": True, "rounds": 2000, "patience": 30, "learning_rate": 0.1, "leaves": 20,
    "leaf_rows": 200, "l2": 50.0, "column_share": 0.4, "row_share": 0.7, "bins": 63, "random_splits": True,
    "skip": [
        "student", "question", "group", "quiz", "scheme", "subject", "subject_level_3", "recipe.broad_subject_history",
        "process.overall", "process.overall_weight", "ability.overall", "difficulty", "class.overall", "class.topic",
    ],
}
LSTM = {
    "epochs": 16, "patience": 1, "batch_rows": 1024, "learning_rate": 0.004, "table_decay": 100.0, "weight_decay": 0.1,
    "features": ["*"], "skip": ["student", "group", "subject", *LEVELS], "from_base": True, "window": 128, "rare": 60,
    "hidden": 64, "dropout": 0.1, "width": 32,
}
CDM = {
    "ranking": 0.1, "sampling": "eirs", "ranking_start": 0.2, "ranked_share": 0.25, "candidates": 10, "kept": 2,
    "change_scale": 2.0, "epochs": 12, "patience": 2, "batch_rows": 8192, "learning_rate": 0.05, "table_decay": 1.0,
    "weight_decay": 0.05, "features": ["exposure"], "skip": ["exposure.topic_easiness", "exposure.topic_crowd"],
    "from_base": False,
}
BACKBONES = ["mirt", "irt", "mf", "neuralcd"]
DEFAULTS: dict[str, dict[str, Any]] = {
    "lightgbm": TREES,
    "lstm": LSTM,
    "bst": LSTM | {"heads": 2, "head_width": 16},
    "autoint": LSTM | {
        "skip": ["student", "question", "group", "quiz", "subject_level_0", "subject_level_3"], "width": 16,
        "heads": 1, "head_width": 16, "layers": 1, "subjects": 32,
    },
    **dict.fromkeys(BACKBONES, CDM),
    "stack": {
        "hidden": 32, "ids": [], "id_width": 4, "dropout": {}, "epochs": 10, "patience": 2, "batch_rows": 2048,
        "learning_rate": 0.003, "weight_decay": 0.1,
    },
}
RECIPE = {"features": ["recipe"], "skip": [], "from_base": False}
PAPER_NETWORK = RECIPE | {"rare": 0, "learning_rate": 0.001}
PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "fast": {"lightgbm": {"learning_rate": 0.15, "patience": 10, "column_share": 0.3, "random_splits": False}},
    "best": {
        "lightgbm": {"learning_rate": 0.04, "patience": 80},
        **{name: {"epochs": 30, "patience": 2, "learning_rate": 0.003} for name in ("lstm", "bst", "autoint")},
    },
    "paper": {
        "lightgbm": RECIPE | {
            "rounds": 100, "leaves": 31, "leaf_rows": 20, "l2": 0, "column_share": 1, "row_share": 1, "bins": 255,
            "random_splits": False,
        },
        "bst": PAPER_NETWORK | {
            "skip": ["subject", *LEVELS], "width": 128, "heads": 12, "head_width": 64, "hidden": 128,
        },
        "autoint": PAPER_NETWORK | {"width": 64, "heads": 4, "head_width": 32, "layers": 3, "subjects": 388},
        **{name: {"features": [], "ranking": 1, "ranked_share": 1, "candidates": 100, "kept": 5} for name in BACKBONES},
        "stack": {"ids": ["student", "question"], "dropout": {"lightgbm": 0.95}},
    },
}
# fmt: on
EVERY_MODEL = ["lightgbm", "lstm", "bst", "autoint", *BACKBONES]
PRESET_MODELS = {"fast": ["lightgbm"], "paper": [name for name in EVERY_MODEL if name != "lstm"]}
FOLDS = {"fast": (3, 2), "default": (5, 3), "best": (10, 3), "paper": (5, 1)}


def without_old_defaults(values: dict[str, Any]) -> dict[str, Any]:
    """Of settings that 0.1.0 wrote, those that differ from its preset. Any others are returned as they are."""
    preset, model = str(values.get("preset", "default")), values.get("model")
    tables: dict[str, Any] = model | {"stack": values.get("stack")} if isinstance(model, dict) else {}
    if not tables or any(not isinstance(t, dict) or t.keys() != DEFAULTS.get(n, {}).keys() for n, t in tables.items()):
        return values
    chosen = {
        name: _differing(table, DEFAULTS.get(name, {}) | PRESETS.get(preset, {}).get(name, {}))
        for name, table in tables.items()
    }
    rest = _differing(values, {"models": PRESET_MODELS.get(preset, EVERY_MODEL), "max_rows": 2_000_000})
    return rest | {"stack": chosen.pop("stack"), "model": {name: own for name, own in chosen.items() if own}}


def given_settings(manifest: dict[str, Any]) -> dict[str, Any]:
    """What the user of a format-1 run gave: its settings, less those that the preset and the data decided."""
    settings, counts = manifest["settings"], manifest["metrics"]["data"]
    preset = settings["preset"]
    large = counts["answers"] >= (100_000 if preset == "fast" else 1_500_000)
    folds, tables = (5, 1) if large else FOLDS[preset]
    decided = {
        "folds": min(folds, counts["students"]),
        "trained_folds": 1 if large and preset != "best" else settings["folds"],
        "tables_per_fold": tables,
        "fold_unit": "rows" if preset == "paper" and settings["mode"] == "fill" else "students",
        "bagging": preset == "best",
    }
    if settings["time_limit"]:
        decided |= {name: settings[name] for name in ("folds", "trained_folds", "tables_per_fold", "max_rows")}
    return without_old_defaults(_differing(settings, decided))


def _differing(values: dict[str, Any], usual: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value != usual.get(name)}
