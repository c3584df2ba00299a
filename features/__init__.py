"""Features: the `Family` interface, its registry, the driver, and a file for each family in `families/`."""
