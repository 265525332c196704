"""The one reader of notebooks: which assignment a file is, and where each answer is."""
