"""Executors, budgets and progress."""
