"""Infrastructure for running models: downloads, caches, plugins and task scheduling."""
