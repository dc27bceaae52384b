"""What people and pipelines read. Everything here restates an Assessment and computes no metric."""
