"""The cache of keys and values, attention over it, and what a method's hooks take and return."""
