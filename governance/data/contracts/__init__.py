"""The user's own data contracts, run by pandera and Great Expectations."""
