"""Pure functions on arrays, and the statistics of entries."""
