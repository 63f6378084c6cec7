from tests.team import firm, server, team  # noqa: F401
