"""Run the demo on an 80-column terminal, and save what stays on the screen as docs/demo.svg."""

import fcntl
import io
import os
import pty
import re
import struct
import subprocess
import sys
import termios
from pathlib import Path

from rich.console import Console
from rich.text import Text

CHECKOUT = Path(__file__).parents[1]
COLUMNS = 80


def record_demo() -> str:
    outer, inner = pty.openpty()
    fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 100, COLUMNS, 0, 0))
    env = {**os.environ, "TERM": "xterm", "COLUMNS": str(COLUMNS)}
    argv = [sys.executable, "-m", "invoke", "demo"]
    recorded = b""
    with subprocess.Popen(argv, cwd=CHECKOUT, env=env, stdin=inner, stdout=inner, stderr=inner) as demo:
        os.close(inner)
        try:
            while chunk := os.read(outer, 2**16):
                recorded += chunk
        except OSError:
            pass  # Linux ends a terminal's output with an error.
    if demo.returncode:
        sys.exit(recorded.decode())
    return recorded.decode()


def final_screen(recorded: str) -> str:
    """Replay the few controls with which live progress erases itself."""
    lines = [""]
    for piece in re.split(r"(\r\n|\r|\x1b\[1A|\x1b\[2K|\x1b\[\?25[hl])", recorded):
        if piece == "\r\n":
            lines.append("")
        elif piece == "\x1b[1A":
            lines.pop()
        elif piece == "\x1b[2K":
            lines[-1] = ""
        elif piece != "\r" and not piece.startswith("\x1b[?25"):
            lines[-1] += piece
    return "\n".join(lines).strip()


if __name__ == "__main__":
    console = Console(record=True, width=COLUMNS, file=io.StringIO())
    console.print(Text.from_ansi(final_screen(record_demo())))
    # Without the web fonts, so that the picture loads nothing.
    picture = re.sub(r"\s*@font-face \{.*?\}", "", console.export_svg(title="scripts/demo"), flags=re.DOTALL)
    (CHECKOUT / "docs" / "demo.svg").write_text(picture)
