"""What a trained network responds to, and what its layers hold."""
