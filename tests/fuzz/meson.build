# Without the fuzz option these are only compiled, so that they are linted and do not rot.
connection = files('cheap_keys.c', 'play.c') + simulation
targets = {
  'relay': connection,
  'scram': files('cheap_keys.c'),
  'sql': [],
  'startup': connection,
}

foreach name, sources : targets
  sources += files('fuzz_' + name + '.c')
  if get_option('fuzz')
    executable('fuzz_' + name, sources, dependencies: proxy, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz_' + name, sources, dependencies: proxy)
  endif
endforeach
