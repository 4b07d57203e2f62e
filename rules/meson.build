# Each file under sql/ becomes a one-line string in sql_texts.h, named SQL_ and the file's name.

# Wrapped in parts/frame.sql.
sql_blocks = [
  'ask_safely',
  'await_definition',
  'await_grant',
  'await_parents',
  'await_vacuum_tables',
  'begin_swap',
  'check_losses',
  'check_staging',
  'drop_carried_policies',
  'finish_swap',
  'free_contract_names',
  'free_index_names',
  'probe',
  'refresh_view',
  'suspend_force',
  'take_inventory',
]

# The same, for tentative actions: these decline on any error.
sql_tentative_blocks = [
  'check_seed_drop',
  'check_swap',
  'grant_in_turn',
  'rename_derived_names',
  'run_in_tries',
  'widen_column',
]
sql_blocks += sql_tentative_blocks

# Wrapped in parts/quick_frame.sql, each with the nested block that runs otherwise.
sql_quick_blocks = {
  'try_index_name': 'check_index_name',
  'try_model_lock': 'await_model',
  'try_share_catalog': 'share_catalog',
  'try_skip_inventory': 'list_inventory',
}

# Blocks that another block executes. Each takes the place of its name behind an @, wrapped in
# parts/frame.sql and parts/run_nested.sql.
sql_nested_blocks = ['await_model', 'check_index_name', 'list_inventory', 'share_catalog']

# Sent as they are.
sql_statements = [
  'statements/analyze_table',
  'statements/ask_about_blocks',
  'statements/drop_at_once',
  'statements/expect_no_view',
  'statements/free_names_at_once',
  'statements/lock_at_once',
  'statements/look_at_target',
  'statements/mark_build',
  'statements/note_marks',
  'statements/note_named_objects',
  'statements/read_answer',
  'statements/release_model_lock',
  'statements/restore_after_vacuum',
  'statements/set_for_vacuum',
  'statements/share_schema',
]

# Each takes the place of its name behind an @. A part may use those that follow it here.
sql_parts = [
  'parts/carry_policies',
  'parts/choose_locks',
  'parts/lock_schemas',
  'parts/take_turns',
  'parts/note_dependents',
  'parts/open_note',
  'parts/repoint_views',
  'parts/direct_views',
  'parts/doomed',
  'parts/gives_way',
  'parts/has_written',
  'parts/is_kept',
  'parts/rests_on_kept',
  'parts/is_worth_keeping',
  'parts/move_aside',
  'parts/reading_policies',
  'parts/refuse_for_policy',
  'parts/refuse_foreign_code',
  'parts/sighting',
  'parts/take_long_way',
  'parts/take_noted_role',
  'parts/run_statement',
  'parts/list_doomed',
  'parts/identify_object',
  'parts/define_object',
  'parts/define_policy',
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
sql_sent = sql_blocks + sql_quick_blocks.keys() + sql_statements
sql_frames = ['parts/frame', 'parts/quick_frame', 'parts/run_nested']
foreach path : sql_sent + sql_nested_blocks + sql_parts + sql_frames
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
  sql += {'nested' / path: sql['parts/run_nested'].replace('@block', text.replace('$ddlgate$', '$nested$'))}
endforeach

foreach path, otherwise : sql_quick_blocks
  text = sql['parts/quick_frame'].replace('@body', sql[path])
  sql += {path: text.replace('@otherwise', '@' + otherwise)}
endforeach

sql_texts = configuration_data()
foreach path : sql_sent
  text = path in sql_blocks ? sql['parts/frame'].replace('@body', sql[path]) : sql[path]
  text = text.replace('@on_error', path in sql_tentative_blocks ? 'RAISE SQLSTATE \'DG002\';' : '')
  foreach nested : sql_nested_blocks
    text = text.replace('@' + nested, sql['nested' / nested])
  endforeach
  foreach part : sql_parts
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
  'engine/other_names.c',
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
