"""Integrations of hardwon with agents and frameworks: hooks, the MCP server, agent classes and retrievers."""
