simulation = files('server.c', 'world.c')

if get_option('tests')
  foreach name : ['batches', 'blocks', 'deferred', 'mutex']
    program = executable(
      'test_' + name,
      ['test_' + name + '.c', 'conversation.c'] + simulation,
      dependencies: [proxy, cmocka],
    )
    test(name, program, env: {'UBSAN_OPTIONS': 'halt_on_error=1'}, timeout: 120)
  endforeach
endif
