"""Evaluation and statistics that do not depend on a Run."""
