"""Give advice to an agent, either once (`briefing`, `refine_results`) or as it works (`conversation`, `task`)."""
