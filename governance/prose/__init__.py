"""Model cards and memos, turned into citations for the evidence rule."""
