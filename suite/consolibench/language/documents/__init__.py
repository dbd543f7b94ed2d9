"""Tasks on which a frozen model reads a document, a method sleeps on it, and questions follow."""
