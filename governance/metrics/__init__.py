"""Metric declarations, the NumPy kernels behind them, and their intervals."""
