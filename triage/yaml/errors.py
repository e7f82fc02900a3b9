"""The error that every reader in this package raises."""


class UnreadableError(Exception):
    """Reading cannot go on past this line. The message is for the user."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line
        self.message = message
