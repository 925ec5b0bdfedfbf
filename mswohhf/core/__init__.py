"""Value types, errors, text normalization and runtime configuration. Imports no torch."""
