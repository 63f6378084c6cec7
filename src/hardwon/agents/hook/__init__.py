"""`hardwon hook`: the command that an agent runs at each request, after each step, and when it stops.

The step hook is a new process on every tool call, so the package is split by what each part must import. `entry_point`
handles errors and the deadline, `payload` and `step_fast_path` finish most steps without further work, and only
`event_handlers` opens the store for a conversation. What differs between agents is in `hardwon.clients`.
"""
