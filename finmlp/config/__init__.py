"""The schema: the one place where a key, its default and its description stand."""
