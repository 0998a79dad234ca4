"""The streamcrawl command."""
