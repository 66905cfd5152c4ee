"""Statistics on arrays. Nothing here knows of DataFrames or of the rest of the package."""
