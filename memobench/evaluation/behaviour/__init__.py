"""Running scenarios: the calls made to a store, and the exact scoring of what comes back."""
