"""Streamcrawl beside other crawlers, on the same pages in one run."""
