"""The types, errors, settings and project identity that every other layer shares."""
