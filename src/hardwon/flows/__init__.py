"""One module for each use of the layers below, in a folder for each kind of use."""
