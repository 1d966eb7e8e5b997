"""The run folder, devices, progress and the training loop."""
