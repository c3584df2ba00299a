"""Out-of-fold predictions, the MLP stacker and the blend."""
