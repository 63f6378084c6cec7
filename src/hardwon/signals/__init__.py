"""Pure text-analysis functions, shared so that learning and recall interpret text in the same way."""
