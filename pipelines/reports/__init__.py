"""The report, its charts, the output tables and submissions."""
