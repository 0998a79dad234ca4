"""The two runtimes. They move and store records, and hold no crawl rules."""
