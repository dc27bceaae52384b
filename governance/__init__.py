"""Decides whether a model is fit for the use it is meant for."""
