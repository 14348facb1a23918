"""How far two layers' values are apart, and whether rounding explains it."""
