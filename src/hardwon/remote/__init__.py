"""The client of a team's server: requests over HTTP, a local replica of its records, and an outbox."""
