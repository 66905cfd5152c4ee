"""Pass or fail: thresholds, budgets and baselines. No gate passes on missing data."""
