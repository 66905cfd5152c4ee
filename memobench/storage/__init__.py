"""Results on disk: our own formats, and those of other tools."""
