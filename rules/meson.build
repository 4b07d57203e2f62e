# Each file under sql/ becomes a one-line string in sql_texts.h, named SQL_ and the file's name.
sql_bodies = [
  'audit_indexes',
  'free_contract_names',
  'free_index_names',
  'list_cascade',
  'note_indexes',
]

sql_statements = ['hear_warnings', 'plpgsql_probe', 'restore_quiet']

sql = {}
foreach name : sql_bodies + sql_statements + ['frame', 'index_shapes']
  lines = []
  foreach line : fs.read('sql' / name + '.sql').split('\n')
    if line.strip() != '' and not line.strip().startswith('--')
      lines += line.strip()
    endif
  endforeach
  sql += {name: ' '.join(lines)}
endforeach

sql_texts = configuration_data()
foreach name : sql_statements
  sql_texts.set_quoted('SQL_' + name.to_upper(), sql[name])
endforeach
foreach name : sql_bodies
  body = sql[name].replace('@index_shapes', sql['index_shapes'])
  sql_texts.set_quoted('SQL_' + name.to_upper(), sql['frame'].replace('@body', body))
endforeach
configure_file(output: 'sql_texts.h', configuration: sql_texts)

rules_sources = files(
  'audit.c',
  'cascade.c',
  'contract.c',
  'drop_retry.c',
  'incremental.c',
  'index.c',
  'lock_request.c',
  'owed.c',
  'plan.c',
  'postpone.c',
  'rules.c',
  'template.c',
  'vacuum.c',
  'vacuum_keys.c',
)

rules = declare_dependency(
  link_with: static_library('rules', rules_sources, dependencies: parser),
  dependencies: parser,
)
