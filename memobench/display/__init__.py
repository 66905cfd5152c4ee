"""Results as people read them: units, digits, sentences and tables."""
