"""The use cases, which combine the lower layers. There is one module for each, grouped in packages by purpose."""
