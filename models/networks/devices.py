"""Choosing a device, and the precision to compute in on it."""

import torch
from torch import nn

from ...errors import InputError

WIDE = 256
"""From this many outputs on, a layer gains by bfloat16 on a CPU."""


def resolve_device(name: str) -> str:
    """Turn "auto" into the best device here, and check any other name."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(kind for kind, there in available.items() if there)
    if not available.get(name.split(":")[0]):
        here = ", ".join(kind for kind, there in available.items() if there)
        raise InputError(f"--device {name}: PyTorch finds no such device here. Use auto, or one of: {here}.")
    return name


def mixed_precision(device: str, network: nn.Module) -> torch.autocast:
    """bfloat16 where the hardware computes it natively. It needs no loss scaling.

    On a CPU the conversions cost a narrow network more than the quicker products save.
    """
    if device.startswith("cuda"):
        return torch.autocast("cuda", torch.bfloat16, torch.cuda.is_bf16_supported(including_emulation=False))
    wide = any(isinstance(part, nn.Linear) and part.out_features >= WIDE for part in network.modules())
    return torch.autocast("cpu", torch.bfloat16, device == "cpu" and wide and torch.cpu._is_avx512_bf16_supported())
