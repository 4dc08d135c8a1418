"""The tuning tables."""
