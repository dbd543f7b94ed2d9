"""What a method holds: its changed attributes, saved as plain data, and its random draws."""
