"""Just enough of a lexer to see what a statement is, independently of the code under test."""

import re

_TOKEN = r"""
    (?P<skip> \s+ | --[^\n]* )
  | (?P<comment> /\* )
  | [eE]'(?:[^'\\]|\\.|'')*' | {plain_string} | "(?:[^"]|"")*"
  | (?P<quote> \$(?:[^\W\d]\w*)?\$ ) .*? (?P=quote)
  | (?P<word> \w[\w$]* )
  | .
"""
_STANDARD = re.compile(_TOKEN.format(plain_string=r"'(?:[^']|'')*'"), re.X | re.S)
_ESCAPING = re.compile(_TOKEN.format(plain_string=r"'(?:[^'\\]|\\.|'')*'"), re.X | re.S)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


class Statement:
    """`tokens` has no comments, and its bare words are in lower case."""

    def __init__(self, start):
        self.start = self.end = start
        self.tokens = []

    def __str__(self):
        return " ".join(self.tokens)


def split(sql, backslash_escapes=False):
    """The statements of `sql` that are not empty."""
    statements = [None]
    for match in _scan(sql, _ESCAPING if backslash_escapes else _STANDARD):
        if match[0] == ";":
            statements.append(None)
            continue
        statement = statements[-1] = statements[-1] or Statement(match.start())
        statement.tokens.append(match[0].lower() if match["word"] else match[0])
        statement.end = match.end()
    return [statement for statement in statements if statement]


def unquote(token):
    return token[1:-1].replace('""', '"') if token.startswith('"') else token


def _scan(sql, pattern):
    position = 0
    while match := pattern.match(sql, position):
        position = _comment_end(sql, position) if match["comment"] else match.end()
        if not (match["comment"] or match["skip"]):
            yield match


def _comment_end(sql, start):
    depth = 0
    for edge in _COMMENT_EDGE.finditer(sql, start):
        depth += 1 if edge[0] == "/*" else -1
        if depth == 0:
            return edge.end()
    return len(sql)
