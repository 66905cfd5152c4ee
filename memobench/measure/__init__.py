"""Taking samples: the schedule, the timing loops, the workers and the stamp."""
