"""The charts, one kind a file. `memobench.plot` is their public face."""
