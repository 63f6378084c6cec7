"""Orders, their prices and their way from checkout to the door."""
