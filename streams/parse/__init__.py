"""The parse stage: from a response to text, links and a signature."""
