"""Metrics, bootstrap statistics, the behavioral test suite and the results files."""
