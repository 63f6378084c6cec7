"""What agents were told, and what came of it."""
