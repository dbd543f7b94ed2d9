"""The backbone, and the passes that read a text with it step by step."""
