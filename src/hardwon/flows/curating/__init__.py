"""What people do to memory: state, look at, correct, forget, merge, promote, export and import."""
