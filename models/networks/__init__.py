"""The neural networks, and the training loop of every torch model."""
