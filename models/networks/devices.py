"""Choosing a device, and the precision to compute in on it."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import nn

from ...errors import InputError

WIDE = 256
"""From this many outputs on, a layer gains by bfloat16 on a CPU."""


def resolve_device(name: str) -> str:
    """Turn "auto" into a CUDA card that works, or else the CPU, and check any other name. MPS has to be asked for."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return "cuda" if available["cuda"] and _trial_failure("cuda") is None else "cpu"
    if not available.get(name.split(":")[0]):
        here = ", ".join(kind for kind, there in available.items() if there)
        raise InputError(f"--device {name}: PyTorch finds no such device here. Use auto, or one of: {here}.")
    if name != "cpu" and (failure := _trial_failure(name)):
        raise InputError(f"--device {name} fails a small trial: {failure}. Use --device cpu, or another PyTorch build.")
    return name


@cache
def _trial_failure(device: str) -> str | None:
    """Why a small sum goes wrong on the device. PyTorch calls a card available though it has no kernels for it."""
    try:
        ones = torch.ones(8, 8, device=device)
        return None if (ones @ ones).sum().item() == 512 else "it computes a wrong result"
    except (RuntimeError, AssertionError) as error:  # a build without CUDA raises the latter
        return str(error).partition("\n")[0]


def full_precision(device: str | torch.device) -> AbstractContextManager:
    """Suspend autocast, under which cuDNN's LSTM runs in float16. Cast the block's inputs with `.float()`."""
    kind = torch.device(device).type
    return torch.autocast(kind, enabled=False) if torch.amp.is_autocast_available(kind) else nullcontext()


def mixed_precision(device: str, network: nn.Module) -> torch.autocast:
    """bfloat16 where the hardware computes it natively. It needs no loss scaling.

    On a CPU the conversions cost a narrow network more than the quicker products save.
    """
    if device.startswith("cuda"):
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    wide = any(isinstance(part, nn.Linear) and part.out_features >= WIDE for part in network.modules())
    return torch.autocast("cpu", torch.bfloat16, device == "cpu" and wide and torch.cpu._is_avx512_bf16_supported())
