"""Transitions between states: frame selection, frame synthesis and encoding."""
