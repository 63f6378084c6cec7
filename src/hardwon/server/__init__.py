"""A team's memory as a service: the HTTP API, MCP, the web pages and the workers."""
