"""The flows that only a team's server runs: API tokens, uploads, and the change feed for replicas."""
