"""The crawldb stage: pages, links and hosts, and what to fetch next."""
