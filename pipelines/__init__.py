"""The command line, the stages of a fit, the run folder, executors and outputs."""
