import pytest
import torch

from answercast.errors import InputError
from answercast.models.networks import devices
from answercast.models.networks.devices import resolve_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(InputError, match="--device cuda"):
        resolve_device("cuda")


@pytest.fixture
def machine(monkeypatch):
    """Pretend that a kind of device is there, and either computes or has no kernels."""
    ones = torch.ones

    def install(kind, works):
        def make(*shape, device):
            if not works:
                raise RuntimeError("no kernel image is available\nfor execution")
            return ones(*shape)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        monkeypatch.setattr(torch, "ones", make)

    devices._trial_failure.cache_clear()
    yield install
    devices._trial_failure.cache_clear()


@pytest.mark.parametrize(
    ("kind", "works", "chosen"), [("cuda", True, "cuda"), ("cuda", False, "cpu"), ("mps", True, "cpu")]
)
def test_auto_takes_only_a_cuda_card_that_passes_a_trial(machine, kind, works, chosen):
    machine(kind, works)
    assert resolve_device("auto") == chosen


def test_mps_is_used_when_asked_for(machine):
    machine("mps", works=True)
    assert resolve_device("mps") == "mps"


def test_a_named_card_without_kernels_is_a_clear_error(machine):
    machine("cuda", works=False)
    with pytest.raises(InputError, match="trial: no kernel image is available\\."):
        resolve_device("cuda:1")


def test_full_precision_suspends_autocast():
    values = torch.ones(2, 2)
    with torch.autocast("cpu", torch.bfloat16):
        with devices.full_precision(values.device):
            assert (values @ values).dtype == torch.float32
        assert (values @ values).dtype == torch.bfloat16
