"""`hardwon hook`: what an agent runs at each request, step and end.

A step hook is a new process on every tool call, so the package is laid out by what each part must import:
`entry_point` is the outer edge, `payload` and `step_fast_path` find that most steps need nothing, and only
`event_handlers` opens the store for a conversation. What differs between agents is in `hardwon.clients`.
"""
