"""A stand-in for Redshift: a process in front of a real PostgreSQL, which does the SQL.

It was never compared with a real cluster. Its behaviours have three sources.

Documented by AWS:
- VACUUM's grammar, and that it cannot run inside a transaction.
- One VACUUM at a time or, on newer clusters, several on different tables.
- No indexes, DO blocks, savepoints, advisory locks, to_regclass, or COPY through the client.
- Idle sessions are ended.

Taken from the source of Amazon's Python driver and of dbt-redshift, or from users' reports:
- The start-up parameters, server_version 8.0.2, padb_version, and RowDescription's extra fields.
- Login requests 13 (a digest) and 14 (a token).
- The two texts with which a second VACUUM fails.
- A backslash escapes in a plain string.
- The objects in catalog.sql.

Guesses:
- Every SQLSTATE, and every other error text.
- Unsupported SQL fails its whole message when parsed, as a syntax error would.
- A VACUUM goes on after its client has left, and a second one fails at once rather than waits.
- Two VACUUMs are on one table if their names agree, taking a missing schema to be `public`.
- standard_conforming_strings is not announced, and only protocol 3.0 is spoken.
- _pq_.compression is ignored.

Anything else is PostgreSQL's: sort and distribution keys, for instance, are syntax errors.
"""

from .control import FakeRedshift
from .state import CANNOT_RUN_CONCURRENTLY, VACUUM_IS_RUNNING

__all__ = ["CANNOT_RUN_CONCURRENTLY", "VACUUM_IS_RUNNING", "FakeRedshift"]
