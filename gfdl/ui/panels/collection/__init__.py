"""The panels of the Collection page."""
