"""All that changes a graph on the user's behalf."""
