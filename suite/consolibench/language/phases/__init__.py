"""The two phases of a run: fine-tuning the backbone, and fitting the method."""
