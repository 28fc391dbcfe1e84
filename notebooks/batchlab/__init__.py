"""Tools for batching samples of unequal size in PyTorch, and for finding out why a batch fails."""
