"""Training checkpoints. `recipe.py` lists the stages in order."""
