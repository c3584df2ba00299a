"""Features: one file per family, joined by `maker.FeatureMaker`."""
