"""Adam, with the decay that each kind of weight needs.

torch's optimiser classes import its compiler, which takes as long as a small fit, so this calls its function.
"""

import torch
from torch import nn
from torch.optim.adam import adam


class Adam:
    def __init__(self, network: nn.Module, learning_rate: float, table_decay: float, weight_decay: float) -> None:
        """Look-up tables get an L2 penalty, other matrices a decoupled decay, and vectors neither."""
        tables = [module.weight for module in network.modules() if isinstance(module, nn.Embedding)]
        others = [weight for weight in network.parameters() if not any(weight is table for table in tables)]
        self.groups: list[tuple[list, float, bool]] = [
            (tables, table_decay, False),
            ([weight for weight in others if weight.ndim > 1], weight_decay, True),
            ([weight for weight in others if weight.ndim <= 1], 0.0, False),
        ]
        self.learning_rate = learning_rate
        self.state = {
            weight: (torch.zeros_like(weight), torch.zeros_like(weight), weight.new_zeros(()))
            for weight in network.parameters()
        }

    @torch.no_grad()
    def step(self) -> None:
        """Move every weight that has a gradient, and clear the gradients."""
        for group, decay, decoupled in self.groups:
            moving = [(weight, weight.grad, *self.state[weight]) for weight in group if weight.grad is not None]
            if moving:
                weights, gradients, means, squares, steps = map(list, zip(*moving, strict=True))
                adam(
                    weights, gradients, means, squares, [], steps, fused=True, decoupled_weight_decay=decoupled,
                    amsgrad=False, beta1=0.9, beta2=0.99, lr=self.learning_rate, weight_decay=decay, eps=1e-8,
                    maximize=False,
                )  # fmt: skip
        for weight in self.state:
            weight.grad = None
