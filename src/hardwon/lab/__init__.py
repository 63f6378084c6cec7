"""Measuring what memory is worth."""
