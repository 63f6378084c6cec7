"""hardwon inside other people's agents and frameworks."""
