"""A team's memory, reached over HTTP."""
