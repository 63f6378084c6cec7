"""Turn logs into records. `ingest` reads the runs, `deduplicate` stores each once, and `derive` builds the records.

Start with `pipeline`.
"""
