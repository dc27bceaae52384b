"""Files and frames, read as they were saved."""
