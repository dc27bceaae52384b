"""What MLflow loads by entry point, in other people's processes. Nothing heavy is imported until used."""
