"""`mb.run`: the one place where measuring meets saving and judging."""
