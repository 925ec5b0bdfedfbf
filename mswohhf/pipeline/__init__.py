"""The pipeline from an input to its analysis. Start with `runner.py`, which calls every stage."""
