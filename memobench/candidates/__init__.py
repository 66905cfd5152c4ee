"""What is compared: the rule for what a candidate is, its identity, its life, and its time limit."""
