"""The flows that use chat and embedding models. Every call that costs money goes through `metering`."""
