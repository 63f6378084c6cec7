"""The team server: the HTTP API, MCP, the web pages and the background workers."""
