"""The suite's speed and growth, as ratios that are measured in one run."""
