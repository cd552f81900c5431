"""Trains, queries and serializes an immutable Run."""
