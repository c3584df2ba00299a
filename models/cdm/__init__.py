"""Cognitive diagnosis models, and their training with EIRS."""
