"""What every reader of a model file shares."""
