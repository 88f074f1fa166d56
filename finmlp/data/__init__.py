"""Prices, and where they come from."""
