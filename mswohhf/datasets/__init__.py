"""Corpus loaders, one module for each corpus. They read the data directory and do no training."""
