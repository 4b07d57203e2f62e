# Debian ships no pkg-config file for libpg_query.
pg_query = cc.find_library('pg_query', has_headers: 'pg_query.h')

parser_sources = files(
  'comment.c',
  'cursor.c',
  'forms.c',
  'lexer.c',
  'name.c',
  'read_data.c',
  'read_ddl.c',
  'read_session.c',
  'readers.c',
  'redact.c',
  'script.c',
  'source.c',
  'split.c',
  'statement.c',
)

# libc comes first, since libpg_query exports a strnlen() that is dozens of times slower.
parser_dependencies = [base, jansson, cc.find_library('c'), pg_query]
parser = declare_dependency(
  link_with: static_library('parser', parser_sources, dependencies: parser_dependencies),
  dependencies: parser_dependencies,
)
