"""Persistent projects and background jobs."""
