"""The page to share: one HTML file, with all that the explorer would ask its kernel."""
