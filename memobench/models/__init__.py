"""The one way to a model or an embedder: with retries, within the budget, and never paid for twice."""
