"""One module a topic, each with a `run` that yields timings."""
