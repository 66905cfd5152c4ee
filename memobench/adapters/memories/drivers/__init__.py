"""The code that runs beside each ready system's library, in that system's own process and environment.

A driver may import only the standard library, its system's packages, and the modules of ours that need
nothing else. It imports its library late, because most of them read their settings at import.
"""
