"""The web console: a page, the JSON that it reads, and metrics. It reaches the crawl through `Crawl`."""
