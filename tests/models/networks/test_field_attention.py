import pytest
import torch

from answercast.models.networks import autoint
from answercast.models.networks.field_attention import attend, attend_with_torch, from_tiles, to_tiles


def interact(layer, fields):
    """AutoInt's equations 5 to 8 for one row, a head at a time."""
    query, key, value, residual = (fields @ weight.T for weight in layer.project.weight.chunk(4))
    heads = zip(*(part.chunk(layer.heads, dim=1) for part in (query, key, value)), strict=True)
    return (torch.cat([(q @ k.T).softmax(1) @ v for q, k, v in heads], dim=1) + residual).relu()


@pytest.mark.parametrize("attention", [attend, attend_with_torch])
@pytest.mark.parametrize(
    ("rows", "fields", "heads", "head_width", "scale"),
    [(1, 1, 1, 1, 1), (16, 22, 2, 8, 1), (37, 5, 3, 3, 1), (20, 7, 1, 4, 12)],  # the last has scores in the hundreds
)
def test_a_layer_and_its_gradients_equal_the_papers(monkeypatch, attention, rows, fields, heads, head_width, scale):
    monkeypatch.setattr(autoint, "attend", attention)
    torch.manual_seed(0)
    layer, given = autoint.Interaction(6, heads, head_width), (torch.randn(rows, fields, 6) * scale).requires_grad_()
    found = from_tiles(layer(to_tiles(given)), rows).T
    expected = torch.stack([interact(layer, row).flatten() for row in given])
    pull = torch.randn_like(expected)
    ours, theirs = ((own, *torch.autograd.grad(own, (given, layer.project.weight), pull)) for own in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=2e-5 * scale**2, rtol=1e-4)
