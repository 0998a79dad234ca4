"""Runs regular expressions written for Java, so that no URL can make one hang.

RE2 takes linear time. What it cannot express goes to the `regex` package, under a time limit.
"""

import re
from collections.abc import Callable
from typing import Any

TIME_LIMIT_SECONDS = 0.25

_CLASSES = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "A-Za-z",
    "Digit": "0-9",
    "Alnum": "A-Za-z0-9",
    "XDigit": "0-9A-Fa-f",
    "Punct": r"!-/:-@\[-`{-~",
    "Graph": "!-~",
    "Print": " -~",
    "Blank": r" \t",
    "Space": r"\s",
    "Cntrl": r"\x00-\x1f\x7f",
    "ASCII": r"\x00-\x7f",
}
_ESCAPE = r"\\Q.*?(?:\\E|\Z)|\\[pPx]\{\w+\}|\\k<\w+>|\\u[0-9A-Fa-f]{4}|\\."
_TOKEN = re.compile(
    rf"{_ESCAPE}|\[\^?\]?|\(\?<(?=[A-Za-z])|\(\?[idmsuxU-]+[:)]|\{{[0-9]+(?:,[0-9]*)?\}}|.", re.DOTALL
)
_TOKEN_IN_CLASS = re.compile(rf"{_ESCAPE}|\[:\w+:\]|\[\^?\]?|&&|.", re.DOTALL)
_NEEDLESS_START = re.compile(r"\A\.\*(?![+?*{])")
_SUBSTITUTION_TOKEN = re.compile(r"\\(?P<escaped>.)|\$(?P<digits>[0-9]+)|\$\{(?P<name>\w+)\}|.", re.DOTALL)


class BadRegex(ValueError):
    """The message is the cause."""


class JavaRegex:
    """Searching and replacing raise TimeoutError past the time limit."""

    def __init__(self, pattern: str, *, search_only: bool = False) -> None:
        if search_only:
            # A search is the same without it, and backtracks far less.
            pattern = _NEEDLESS_START.sub("", pattern)
        translated, suits_re2 = _translate(pattern)
        linear = _compile_linear(translated) if suits_re2 else None
        self._is_linear = linear is not None
        self._compiled: Any = linear if self._is_linear else _compile_backtracking(translated)

    def found_in(self, url: str) -> bool:
        if self._is_linear:
            return self._compiled.search(url.encode()) is not None
        return self._compiled.search(url.encode(), timeout=TIME_LIMIT_SECONDS) is not None

    def replacer(self, substitution: str) -> Callable[[str], str]:
        """Return a function that does what Java's `replaceAll` does."""
        parts = [part for token in _SUBSTITUTION_TOKEN.finditer(substitution) for part in self._parts(token)]
        limit = {} if self._is_linear else {"timeout": TIME_LIMIT_SECONDS}

        def expand(found: Any) -> bytes:
            return b"".join(part if isinstance(part, bytes) else found[part] or b"" for part in parts)

        def replace_all(url: str) -> str:
            if not self.found_in(url):
                return url
            text, pieces, position, last_span = url.encode(), [], 0, None
            for found in self._compiled.finditer(text, **limit):
                # RE2's Python binding can report an empty match twice.
                if found.span() != last_span:
                    pieces += [text[position : found.start()], expand(found)]
                    position, last_span = found.end(), found.span()
            return b"".join([*pieces, text[position:]]).decode(errors="replace")

        return replace_all

    def _parts(self, token: re.Match[str]) -> list[bytes | int]:
        if name := token["name"]:
            for known, number in self._compiled.groupindex.items():
                if known in (name, name.encode()):
                    return [number]
        elif digits := token["digits"]:
            # With fewer than twelve groups, $12 is the first group and a 2.
            for length in range(min(len(digits), 3), 0, -1):
                if int(digits[:length]) <= self._compiled.groups:
                    return [int(digits[:length]), digits[length:].encode()]
        elif token[0] in ("$", "\\"):
            raise BadRegex(f"a literal {token[0]} in a substitution is written \\{token[0]}")
        else:
            return [(token["escaped"] or token[0]).encode()]
        raise BadRegex(f"the substitution uses {token[0]}, and the pattern has no such group")


def _translate(pattern: str) -> tuple[str, bool]:
    """Return the pattern in the syntax both engines share, and whether RE2 would read it rightly."""
    pieces, position, class_depth, suits_re2 = [], 0, 0, True
    while found := (_TOKEN_IN_CLASS if class_depth else _TOKEN).match(pattern, position):
        token, position = found[0], found.end()
        piece = _translate_in_class(token) if class_depth else _translate_outside_class(token)
        is_set_operation = class_depth and (piece.startswith("[") or token == "&&")
        if is_set_operation or re.fullmatch(r"\\[1-9]", token):
            suits_re2 = False
        if token.startswith("["):
            class_depth += 1
        elif token == "]" and class_depth:
            class_depth -= 1
        pieces.append(piece)
    return "".join(pieces), suits_re2


def _translate_outside_class(token: str) -> str:
    if not token.isascii():
        raise BadRegex(f"{token!r} is in no normalised URL; write a host as Punycode and a path with %XX")
    if token == "{":
        raise BadRegex(r"a { must start a count such as {2,5}; a literal one is written \{")
    if token == "(?<":
        return "(?P<"
    if token.startswith("(?"):
        # These flags change nothing on one line of ASCII, and U means something else to RE2.
        flags = re.sub("[duU]", "", token[2:-1]).rstrip("-")
        return f"(?{flags}{token[-1]}" if flags or token.endswith(":") else ""
    if token.startswith("\\k<"):
        return f"(?P={token[3:-1]})"
    return "$" if token in (r"\Z", r"\z") else _translate_escape(token, "[{}]")


def _translate_in_class(token: str) -> str:
    if token.startswith("[:"):
        raise BadRegex(rf"Java has no {token}; write a class such as \p{{Alpha}}")
    if not token.isascii():
        return r"\x7f"  # Like the character itself, this is in no normalised URL.
    # Doubled, these are set operators to the regex package.
    return f"\\{token}" if token in ("|", "~") else _translate_escape(token, "{}")


def _translate_escape(token: str, class_form: str) -> str:
    if token.startswith(r"\Q"):
        return re.escape(token[2:].removesuffix(r"\E"))
    if token.startswith((r"\p{", r"\P{")) and (members := _CLASSES.get(token[3:-1])):
        return class_form.format(members) if token[1] == "p" else f"[^{members}]"
    if code := re.fullmatch(r"\\(?:u|x\{)([0-9A-Fa-f]+)\}?", token):
        return rf"\x{min(int(code[1], 16), 0x7F):02x}"
    return class_form.format(_CLASSES["Blank"]) if token == r"\h" else token


def _compile_linear(pattern: str) -> Any:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error:
        return None


def _compile_backtracking(pattern: str) -> Any:
    import regex

    try:
        # Version 1 has nested classes, and flags that hold from where they stand, as in Java.
        return regex.compile(pattern.encode(), regex.VERSION1)
    except (regex.error, ValueError, OverflowError, RecursionError) as error:
        raise BadRegex(f"not a valid regular expression: {getattr(error, 'msg', error)}") from None
