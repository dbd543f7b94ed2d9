"""The training loop that both phases use, with its optimiser and its checkpoints."""
