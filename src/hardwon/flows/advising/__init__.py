"""What an agent is told: once (`briefing`, `refine_results`), or as it works (`conversation`, `task`)."""
