"""Streamcrawl: Nutch's crawl as one continuous stream."""
