"""Predict whether a student answers a question correctly, and which option they pick."""
