"""Matrix products, and the layers built on them."""
