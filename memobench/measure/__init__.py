"""Taking samples: the schedule, the timing loops, the workers, the progress bar and the stamp."""
