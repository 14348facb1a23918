"""Groups of cards: from subgraphs, from the scopes that exporters keep, and from structure."""
