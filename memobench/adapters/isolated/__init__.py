"""A memory system in a process of its own, and if asked in an environment of its own."""
