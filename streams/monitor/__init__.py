"""Reading a crawl: its rows, links, documents and status."""
