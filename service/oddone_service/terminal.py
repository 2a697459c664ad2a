"""Text for a terminal."""


def many(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def safe(text: str | None) -> str:
    """Users' text, with whatever a terminal would act on written as an escape."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text or "")
