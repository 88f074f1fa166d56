"""From scores to weights to equity. Knows nothing about models."""
