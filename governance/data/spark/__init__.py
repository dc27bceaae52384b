"""Validation data that stays in Spark."""
