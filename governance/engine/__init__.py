"""A Spec and a Sample in, an Assessment out."""
