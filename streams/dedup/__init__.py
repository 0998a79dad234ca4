"""The dedup stage: one winner per digest."""
