"""Reading and writing files. Each format is imported when it is first needed."""
