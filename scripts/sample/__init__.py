"""Seeded procedural renderer of the sample collection: fruit at each age, whole and cut."""
