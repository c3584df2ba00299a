"""AutoInt with the recipe's four kinds of field: one-hot, multi-hot, continuous and vector."""

from typing import ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from ...data.log import Catalog
from ...features.ids import is_fine
from .batches import Batch, RowTensors
from .field_attention import attend, from_tiles, to_tiles
from .history import HistoryModel, HistoryNetwork, HistorySettings
from .network import Shape, mean_lookup, pick, table


class AutoIntSettings(HistorySettings):
    fields: tuple[str, ...] = ("recipe", "base")
    """The families whose features are continuous fields of their own."""
    width: int = Field(16, ge=1)
    """The size of a field's vector."""
    heads: int = Field(1, ge=1)
    head_width: int = Field(16, ge=1)
    layers: int = Field(1, ge=1)
    subjects: int = Field(32, ge=1)
    """The per-subject history covers this many of the commonest concepts."""


class Interaction(nn.Module):
    """Multi-head attention over the fields, plus a projected residual, then ReLU."""

    def __init__(self, width: int, heads: int, head_width: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 4 * heads * head_width, bias=False)

    def forward(self, tiles: Tensor) -> Tensor:
        """In the layout of `to_tiles`."""
        projected = self.project.weight @ tiles.flatten(1)
        return attend(projected.view(4, self.heads, -1, *tiles.shape[1:])).relu().flatten(0, 1)


class SubjectHistory(nn.Module):
    """A student's accuracy so far on each subject. It is built for one batch at a time and never stored."""

    column: Tensor

    def __init__(self, shape: Shape, subjects: int) -> None:
        super().__init__()
        self.size, self.ordered = min(subjects, max(shape.concepts, 1)), shape.clock != "none"
        self.register_buffer("column", torch.zeros(shape.concepts + 1, dtype=torch.long))  # 0 is left out

    def adapt(self, concepts: Tensor) -> None:
        counts = torch.bincount(concepts.flatten(), minlength=len(self.column))[1:]
        commonest = counts.argsort(descending=True, stable=True)[: self.size] + 1
        self.column[commonest] = torch.arange(1, len(commonest) + 1, device=concepts.device)

    def forward(self, rows: RowTensors, batch: Batch) -> Tensor:
        columns = self.column[rows.concepts[batch.history]]
        met = rows.step.new_zeros((*batch.history.shape, self.size + 1)).scatter_(2, columns, 1.0)[..., 1:]
        lead = met * (rows.correct[batch.history, None] - 0.5)
        visible = batch.visible(rows.earlier if self.ordered else rows.horizon).float()
        lead, met = batch.unpad(visible @ torch.cat([lead, met], dim=2)).chunk(2, dim=1)
        return 2 * lead / (met + 1)


class AutoIntNetwork(HistoryNetwork):
    first_row: Tensor
    continuous: Tensor

    def __init__(self, shape: Shape, settings: AutoIntSettings) -> None:
        super().__init__(shape, settings.hidden)
        width, sizes = settings.width, torch.tensor([0, *(size + 1 for size in shape.ids.values())])
        continuous = [place for place, name in enumerate(shape.numbers) if name.partition(".")[0] in settings.fields]
        self.register_buffer("first_row", sizes.cumsum(0)[:-1])
        self.register_buffer("continuous", torch.tensor(continuous, dtype=torch.long))
        self.ids = table(int(sizes.sum()), width)
        self.concepts = table(shape.concepts, width)
        self.directions = nn.Parameter(torch.randn(len(continuous), width) * 0.3)
        self.history = SubjectHistory(shape, settings.subjects)
        self.history_field = nn.Sequential(
            nn.Linear(self.history.size, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

        # The engineered features are one more vector field. Its hidden layer also feeds the output, as in AutoInt+.
        self.engineered = len(shape.numbers) > len(continuous)
        if self.engineered:
            self.features = nn.Sequential(nn.Linear(self.scaler.size, settings.hidden), nn.SiLU())
            self.feature_field = nn.Linear(settings.hidden, width)
        inner = settings.heads * settings.head_width
        widths = [width] + [inner] * (settings.layers - 1)
        self.layers = nn.Sequential(*(Interaction(size, settings.heads, settings.head_width) for size in widths))
        fields = len(shape.ids) + len(continuous) + 2 + self.engineered
        self.dropout = nn.Dropout(settings.dropout)
        self.merge = nn.Linear(fields * inner + self.engineered * settings.hidden, settings.hidden)

    def encode(self, rows: RowTensors, batch: Batch) -> Tensor:
        numbers = self.scaler(pick(rows.numbers, batch.rows))
        fields = [
            self.ids(rows.ids[batch.rows] + self.first_row),
            mean_lookup(self.concepts, rows.concepts[batch.rows])[:, None],
            numbers[:, self.continuous, None] * self.directions,
            self.history_field(self.history(rows, batch))[:, None],
        ]
        deep = []
        if self.engineered:
            deep.append(self.dropout(self.features(numbers)))
            fields.append(self.feature_field(deep[0])[:, None])
        interacted = from_tiles(self.layers(to_tiles(torch.cat(fields, dim=1))), len(batch.rows))
        return functional.silu(self.merge(torch.cat([interacted, *(part.T for part in deep)]).T))


class AutoInt(HistoryModel[AutoIntSettings]):
    Settings = AutoIntSettings
    SPACE: ClassVar = HistoryModel.SPACE | {"width": [8, 16, 32], "heads": [1, 2, 4], "layers": [1, 2]}
    PRESETS: ClassVar = HistoryModel.PRESETS | {
        "paper": {
            "features": ("recipe",), "guard_leaks": False, "from_base": False, "rare": 0, "learning_rate": 1e-3,
            "width": 64, "heads": 4, "head_width": 32, "layers": 3, "subjects": 388,
        }
    }  # fmt: skip
    network: AutoIntNetwork

    def is_safe_id(self, name: str, catalog: Catalog) -> bool:
        return name == "subject" or not is_fine(name, catalog)

    def build(self, shape: Shape) -> AutoIntNetwork:
        return AutoIntNetwork(shape, self.settings)

    def adapt(self, rows: RowTensors) -> None:
        super().adapt(rows)
        self.network.history.adapt(rows.concepts)
