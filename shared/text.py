"""Users' text on its way to a terminal."""


def printable(text: str) -> str:
    """Keep names and labels from users' files from steering the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
