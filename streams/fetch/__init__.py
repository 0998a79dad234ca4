"""The fetch stage: polite HTTP."""
