"""Reading a samples table: summaries, comparisons, frontiers, scaling, leaks and history."""
