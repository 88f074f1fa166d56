"""The terminal: each command parses its arguments, calls the public API and prints."""
