"""Pure readings of text on which learning and recall must agree."""
