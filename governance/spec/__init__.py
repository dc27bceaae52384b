"""YAML in, a checked Spec out."""
