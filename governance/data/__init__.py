"""A file or frame in, a checked Sample out."""
