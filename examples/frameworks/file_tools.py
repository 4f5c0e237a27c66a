"""The agents' own tools. A guest starts in /workspace, so that is where a relative path leads."""

from pathlib import Path


def write_file(path: str, text: str) -> str:
    """Create a file, or replace all of its text."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return f"Wrote {path}."


def edit_file(path: str, old: str, new: str) -> str:
    """Replace a passage that occurs once in a file."""
    text = Path(path).read_text()
    if text.count(old) != 1:
        return f"The passage occurs {text.count(old)} times."
    return write_file(path, text.replace(old, new))
