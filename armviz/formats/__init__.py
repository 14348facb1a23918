"""Reading and writing files. Each format is imported when a file of it is first met."""
