"""JSON respelled for the YAML reader, which takes 1e-4 for text and refuses escaped surrogate pairs."""

import json
import re

_STRING_OR_NUMBER = re.compile(r'"(?:\\.|[^"\\])*"|([0-9]+)(\.[0-9]+)?(?:[eE]([-+]?)([0-9]+))?')
_PAIR_OR_ESCAPE = re.compile(r"(\\ud[89ab]..\\ud[c-f]..)|\\.", re.I)


def json_as_yaml(text: str) -> str:
    """Anything that is not JSON comes back as it is. Lines keep their numbers."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return _STRING_OR_NUMBER.sub(_respelled, text)


def _respelled(token: re.Match[str]) -> str:
    whole, fraction, sign, exponent = token.groups()
    if exponent:
        return f"{whole}{fraction or '.0'}e{sign or '+'}{exponent}"
    return _PAIR_OR_ESCAPE.sub(lambda found: json.loads(f'"{found[1]}"') if found[1] else found[0], token[0])
