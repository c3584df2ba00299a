"""The command line, the settings, the stages of a fit, and the finished run."""
