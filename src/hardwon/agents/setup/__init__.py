"""Setting hardwon up in agents, taking it out again, and checking that it works.

`install_target` has one agent's settings for a checkout or for all projects. `installation` works out the
`settings_edits`, through `settings_files`, which changes a settings file without rewriting it. `health_checks`,
`codex_trust` and `disabled_hooks` serve `doctor`.
"""
