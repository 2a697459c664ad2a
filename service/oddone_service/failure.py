"""How a command gives up."""


class Failure(Exception):
    """Printed as one line, with exit status 2. The message says what to do."""
