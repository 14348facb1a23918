"""Named sizes: formulas of names, what is provable of them, and the conditions that they meet."""
