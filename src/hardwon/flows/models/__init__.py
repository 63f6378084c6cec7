"""The work of chat and embedding models. Every call that costs something goes through `metering`."""
