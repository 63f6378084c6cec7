"""From logs to records. `ingest` reads, `keeping` stores each run once, and `relearning` works out the records."""
