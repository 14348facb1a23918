"""A layer's sizes as formulas, and the names of its axes."""
