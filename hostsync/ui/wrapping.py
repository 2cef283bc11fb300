"""Line breaks that fall between words or between host names, never inside a number."""

import re

_LONGEST_WORD_IN_A_CELL = 30
# Quoted lists are for pasting, and so stay whole.
_LIST = re.compile(r"(?<!\S)(?!['\"])\S*,\S+")


def wrap(line: str, width: int, margin: str) -> str:
    """Further lines start with `margin`. A word that cannot be broken, such as a path, sticks out."""
    if len(line) <= width:
        return line
    lines = [""]
    for word in re.findall(r"\s*\S+", line):
        too_long = len(margin + word.lstrip()) > width and _LIST.search(word)
        for piece in re.split("(?<=,)(?!$)", word) if too_long else [word]:
            if lines[-1] and len(lines[-1] + piece) > width:
                lines.append(margin + piece.lstrip())
            else:
                lines[-1] += piece
    return "\n".join(lines)


def loosened(text: str) -> str:
    """With spaces in its long lists, for rich, which breaks lines only at spaces."""

    def spaced(found: re.Match[str]) -> str:
        return found[0].replace(",", ", ") if len(found[0]) > _LONGEST_WORD_IN_A_CELL else found[0]

    return _LIST.sub(spaced, text)
