"""Loads, edits and serializes a Collection."""
