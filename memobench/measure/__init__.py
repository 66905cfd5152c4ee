"""Taking samples: cases, their schedule, the timing loops, workers and the stamp."""
