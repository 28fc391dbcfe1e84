"""Examples that `explain` prints. Each is a whole script, and is never imported."""
