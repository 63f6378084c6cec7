"""Chat and embedding models, each behind a protocol."""
