"""The .armviz file."""
