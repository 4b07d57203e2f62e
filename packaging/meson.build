# Made from --help, so that the two cannot differ.
custom_target(
  'man',
  input: 'ddlgate.h2m',
  output: 'ddlgate.1',
  command: [find_program('help2man'), '--no-info', '--include=@INPUT@', ddlgate],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)
