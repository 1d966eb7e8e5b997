"""One file a verb: the only place where steps meet.

Each verb checks its input first and imports the steps afterwards, so that `--help` and
error messages do not wait for PyTorch.
"""
