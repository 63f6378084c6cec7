"""One module for each use of the layers below."""
