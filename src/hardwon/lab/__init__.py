"""Tools that measure how much memory helps: replay, retrieval evaluation, experiments and their analysis."""
