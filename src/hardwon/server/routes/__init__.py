"""`Memory` as routes, one module for each of its parts."""
