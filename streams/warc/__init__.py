"""Archives responses as WARC 1.1."""
