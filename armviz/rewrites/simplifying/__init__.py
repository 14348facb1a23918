"""The same results from fewer layers."""
