"""The local page on which a person accepts and rejects a run's images."""
