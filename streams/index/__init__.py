"""The index stage, and the search indexes that it fills."""
