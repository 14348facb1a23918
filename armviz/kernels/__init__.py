"""Arrays in, arrays out: the arithmetic that layers share. It knows no graph."""
