"""What a network sees. Everything here looks only backward."""
