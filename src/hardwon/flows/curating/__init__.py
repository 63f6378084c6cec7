"""The flows by which people manage memory: add, inspect, correct, forget, merge, promote, export and import."""
