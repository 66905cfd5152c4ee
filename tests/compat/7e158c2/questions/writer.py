"""The notes and the model from which that release wrote these files. The model must not change."""

import re

NOTES = {f"m{n}": f"Locker {n} holds the spare parts for pump {n + 100}." for n in range(6)}
PROMPTS = []
LIMIT = [100]


def model(prompt):
    if len(PROMPTS) == LIMIT[0]:
        raise RuntimeError("no credit")
    PROMPTS.append(prompt)
    pump = re.search(r"pump (\d+)", prompt)[1]
    return f"Question: Where are pump {pump}'s spares kept?\nAnswer: a locker"
