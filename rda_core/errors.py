"""The failures that users are told about in one line, without a traceback."""


class LabError(ValueError):
    """A problem that the user can fix. The message names the cause."""


class Cancelled(Exception):
    """Raised inside training when the run has been asked to stop."""
