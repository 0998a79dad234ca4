"""Reads Nutch's `regex-normalize.xml`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from xml.parsers import expat

from streams.config import RuleFile
from streams.urls.java_regex import BadRegex, JavaRegex
from streams.urls.nutch_rules import rule_error

Replacer = Callable[[str], str]


@dataclass
class _Element:
    name: str
    line: int
    text: str = ""
    children: list["_Element"] = field(default_factory=list)


def read_replacers(file: RuleFile) -> list[Replacer]:
    root = _read_tree(file)
    if root.name != "regex-normalize":
        raise rule_error(file, root.line, f"the root element must be <regex-normalize>, not <{root.name}>")
    return [_replacer(file, rule) for rule in root.children]


def _replacer(file: RuleFile, rule: _Element) -> Replacer:
    if rule.name != "regex":
        raise rule_error(file, rule.line, f"expected <regex>, not <{rule.name}>")
    pattern, substitution = _only_child(file, rule, "pattern"), _only_child(file, rule, "substitution")
    if not pattern.text.strip():
        raise rule_error(file, pattern.line, "the pattern is empty")
    try:
        regex = JavaRegex(pattern.text.strip())
    except BadRegex as problem:
        raise rule_error(file, pattern.line, str(problem)) from None
    try:
        return regex.replacer(substitution.text.strip())
    except BadRegex as problem:
        raise rule_error(file, substitution.line, str(problem)) from None


def _only_child(file: RuleFile, rule: _Element, name: str) -> _Element:
    found = [child for child in rule.children if child.name == name]
    if len(found) != 1 or found[0].children:
        raise rule_error(file, rule.line, f"a <regex> needs exactly one <{name}>, with only text in it")
    return found[0]


def _read_tree(file: RuleFile) -> _Element:
    text = file.text.lstrip("\ufeff \t\r\n")
    lines_skipped = file.text.count("\n", 0, len(file.text) - len(text))
    # The text is decoded already, whatever its declaration says.
    parser = expat.ParserCreate("utf-8")
    open_elements = [_Element("", 0)]

    def start(name: str, _attributes: object) -> None:
        element = _Element(name.rpartition(":")[2], parser.CurrentLineNumber + lines_skipped)
        open_elements[-1].children.append(element)
        open_elements.append(element)

    def add_text(piece: str) -> None:
        open_elements[-1].text += piece

    def refuse_entity(*_declaration: object) -> None:
        raise rule_error(file, parser.CurrentLineNumber + lines_skipped, "entities cannot be declared")

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _name: open_elements.pop()
    parser.CharacterDataHandler = add_text
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(text.encode(errors="replace"), True)
    except expat.ExpatError as error:
        cause = f"not valid XML: {expat.ErrorString(error.code)}; in a rule, write & as &amp; and < as &lt;"
        raise rule_error(file, error.lineno + lines_skipped, cause) from None
    return open_elements[0].children[0]
