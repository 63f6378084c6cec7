"""Install hardwon in agents' settings, uninstall it, and check that it works.

`install_target` describes one agent's settings for a checkout or for all projects. `installation` plans the changes as
`settings_edits`, and `settings_files` makes them without reformatting the file. `doctor` runs the checks, with
`health_checks`, `team_checks`, `codex_trust` and `disabled_hooks`. What differs between agents is in `hardwon.clients`.
"""
