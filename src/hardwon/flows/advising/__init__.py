"""What an agent is told: once (`briefing`, `refining`), or as it works (`conversation`, `task`)."""
