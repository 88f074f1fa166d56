"""What a network learns. The only code that looks forward."""
