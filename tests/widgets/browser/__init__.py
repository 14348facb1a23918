"""A package, so that its lab ends before a later test forks a child that holds its pipes."""
