# Each file under sql/ becomes a one-line string in sql_texts.h, named SQL_ and the file's name.

# Wrapped in parts/frame.sql.
sql_blocks = [
  'await_definition',
  'await_grant',
  'await_model',
  'await_parents',
  'await_vacuum_tables',
  'begin_swap',
  'check_index_name',
  'check_losses',
  'drop_carried_policies',
  'finish_swap',
  'free_contract_names',
  'free_index_names',
  'probe',
  'refresh_view',
  'share_catalog',
  'take_inventory',
]

# The same, for tentative actions: these decline on any error.
sql_tentative_blocks = [
  'check_swap',
  'grant_in_turn',
  'rename_derived_names',
  'run_in_tries',
  'widen_column',
]
sql_blocks += sql_tentative_blocks

# Blocks that another block executes, with their arguments in the setting ddlgate.arguments. Each
# takes the place of its name behind an @.
sql_nested_blocks = ['list_inventory']

# Sent as they are.
sql_statements = [
  'statements/analyze_table',
  'statements/ask_about_blocks',
  'statements/lock_bare',
  'statements/look_at_target',
  'statements/note_named_objects',
  'statements/release_model_lock',
  'statements/restore_after_vacuum',
  'statements/set_for_vacuum',
  'statements/share_schema',
  'statements/try_model_lock',
  'statements/try_share_catalog',
]

# Each takes the place of its name behind an @. A part may use those that follow it here.
sql_parts = [
  'parts/carry_policies',
  'parts/choose_locks',
  'parts/lock_schemas',
  'parts/take_turns',
  'parts/note_dependents',
  'parts/repoint_views',
  'parts/direct_views',
  'parts/doomed',
  'parts/gives_way',
  'parts/is_bare',
  'parts/is_kept',
  'parts/reading_policies',
  'parts/refuse_for_policy',
  'parts/refuse_foreign_code',
  'parts/take_noted_role',
  'parts/run_statement',
  'parts/list_doomed',
  'parts/identify_object',
  'parts/define_object',
  'parts/define_surroundings',
  'parts/list_properties',
  'parts/grants',
  'parts/marks',
  'parts/switches',
  'parts/index_shape',
  'parts/options',
  'parts/unpin_settings',
  'parts/pin_output',
  'parts/run_work',
  'parts/tries_begin',
  'parts/tries_missed',
  'parts/tries_end',
  'parts/tries_deadline',
  'parts/client_path',
  'parts/conflicts',
  'parts/lock_statement',
  'parts/other_locks',
  'parts/own_path',
  'parts/raise',
  'parts/xid_status',
]

sql = {}
foreach path : sql_blocks + sql_nested_blocks + sql_statements + sql_parts + ['parts/frame']
  lines = []
  foreach line : fs.read('sql' / path + '.sql').split('\n')
    if line.strip() != '' and not line.strip().startswith('--')
      lines += line.strip()
    endif
  endforeach
  sql += {path: ' '.join(lines)}
endforeach

foreach path : sql_nested_blocks
  text = sql['parts/frame'].replace('@body', sql[path]).replace('@on_error', '')
  text = text.replace('@arguments', 'pg_catalog.current_setting(\'ddlgate.arguments\')')
  sql += {path: text.replace('$ddlgate$', '$nested$')}
endforeach

sql_texts = configuration_data()
foreach path : sql_blocks + sql_statements
  text = path in sql_blocks ? sql['parts/frame'].replace('@body', sql[path]) : sql[path]
  text = text.replace('@on_error', path in sql_tentative_blocks ? 'RAISE SQLSTATE \'DG002\';' : '')
  foreach part : sql_nested_blocks + sql_parts
    text = text.replace('@' + fs.name(part), sql[part])
  endforeach
  sql_texts.set_quoted('SQL_' + fs.name(path).to_upper(), text.replace('\\', '\\\\'))
endforeach
configure_file(output: 'sql_texts.h', configuration: sql_texts)

engine_sources = files(
  'engine/dbt.c',
  'engine/dbt_model.c',
  'engine/deferred_vacuum.c',
  'engine/hook.c',
  'engine/inventory.c',
  'engine/lock_request.c',
  'engine/loss.c',
  'engine/memory.c',
  'engine/model_locks.c',
  'engine/plan.c',
  'engine/planner.c',
  'engine/retry.c',
  'engine/shortcut.c',
  'engine/swap.c',
  'engine/template.c',
  'engine/vacuum_keys.c',
)

rule_sources = files(
  'analyze.c',
  'audit.c',
  'cascade.c',
  'catalog_races.c',
  'contract.c',
  'drop_retry.c',
  'incremental.c',
  'index.c',
  'index_name.c',
  'keep_policies.c',
  'keep_views.c',
  'late_swap.c',
  'model_lock.c',
  'postpone.c',
  'refresh.c',
  'rules.c',
  'swap_lock.c',
  'vacuum.c',
  'widen.c',
)

rules = declare_dependency(
  link_with: static_library('rules', engine_sources, rule_sources, dependencies: parser),
  dependencies: parser,
)
