"""Error analysis: saving, slicing, comparing and exporting runs."""
