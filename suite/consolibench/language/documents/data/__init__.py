"""The documents and their questions: generated, published, or a user's own."""
