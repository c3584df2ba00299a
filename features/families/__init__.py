"""One file for each feature family."""
