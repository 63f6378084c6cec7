"""From logs to records. `ingest` reads, `deduplicate` stores each run once, and `derive` works out the records."""
