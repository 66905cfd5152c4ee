"""The notebook's own doors: the explorer and the `%memobench` magic."""
