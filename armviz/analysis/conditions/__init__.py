"""What a graph's named sizes must satisfy, sizes that do, and the faults of those that cannot."""
