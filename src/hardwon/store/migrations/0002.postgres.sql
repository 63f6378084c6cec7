-- The planner's statistics quote values, and would go on quoting what is forgotten.
ALTER TABLE run_passages ALTER terms SET STATISTICS 0, ALTER passages SET STATISTICS 0;
ALTER TABLE record_terms ALTER terms SET STATISTICS 0;

ALTER TABLE records ALTER advice SET STATISTICS 0, ALTER cues SET STATISTICS 0;
ALTER TABLE told ALTER advice SET STATISTICS 0;
