"""Pictures of windows. Modules that need ipywidgets are imported by name."""
