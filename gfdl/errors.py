"""The exception whose message is displayed to users."""


class UserError(Exception):
    """An error that the user can correct. The message is plain text and states the remedy."""
