"""What cells mean: numbers, text and labels, the same from any file format."""
