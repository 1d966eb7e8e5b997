"""Labels for the target frames, and the label check."""
