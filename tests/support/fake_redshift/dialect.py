"""Turns Redshift's SQL into PostgreSQL's, and knows what Redshift would not take."""

import re
from typing import NamedTuple

from .. import sql
from ..vacuums import QUALIFIED_NAME, table_of

_VACUUM = re.compile(
    r"vacuum(?: (?:full|sort only|delete only|reindex|recluster))?"
    rf"(?: (?!(?:boost|analy[sz]e|verbose|freeze)(?!\S))(?P<table>{QUALIFIED_NAME}))?"
    r"(?: to (?:100|\d\d?) percent)?(?: boost)?"
)

_UNSUPPORTED_COMMAND = re.compile(
    r"(do|savepoint|release|reindex|rollback (work |transaction )?to"
    r"|(create( unique)?|alter|drop) index|copy .*(from stdin|to stdout))(?!\S)",
    re.S,
)
_UNSUPPORTED_FUNCTION = re.compile(r"pg_(try_)?advisory_\w+|to_regclass")


class UnsupportedError(Exception):
    """Its arguments are a SQLSTATE and a text."""


class Translation(NamedTuple):
    original: str
    sql: str
    statement_count: int
    has_vacuum: bool
    table: str | None


def translate(original):
    """Returns a Translation, or raises UnsupportedError."""
    statements = sql.split(original, backslash_escapes=True)
    for statement in statements:
        _check_supported(statement)

    vacuums = [statement for statement in statements if statement.tokens[0] == "vacuum"]
    text = original
    for vacuum in reversed(vacuums):
        text = text[: vacuum.start] + _plain_vacuum(vacuum) + text[vacuum.end :]
    table = table_of(vacuums[0]) if vacuums else None
    return Translation(original, text, len(statements), bool(vacuums), table)


def _check_supported(statement):
    if match := _UNSUPPORTED_COMMAND.match(str(statement)):
        raise UnsupportedError("0A000", f'SQL command "{match[0].upper()}" not supported.')
    for token in statement.tokens:
        if _UNSUPPORTED_FUNCTION.fullmatch(token):
            raise UnsupportedError("42883", f"function {token} does not exist")


def _plain_vacuum(statement):
    if not (match := _VACUUM.fullmatch(str(statement))):
        raise UnsupportedError("42601", "syntax error in VACUUM")
    return f"vacuum {match['table'] or ''}"
