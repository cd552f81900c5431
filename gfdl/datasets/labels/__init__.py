"""Infers labels from paths and tables."""
