"""Evaluating whole memory systems: plan, recall, fit the context, answer, judge, score and write."""
