"""File access and codecs."""
