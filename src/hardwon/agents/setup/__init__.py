"""Setting hardwon up in agents, taking it out again, and checking that it works.

A `target` is one agent's settings for a checkout or for all projects. `installation` works out the `edits`, through
`documents`, which changes a settings file without rewriting it. `checks`, `trust` and `policies` serve `doctor`.
"""
