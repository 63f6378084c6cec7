"""Where a `Memory` keeps its data: in a store that it opens itself, or on a team's server."""
