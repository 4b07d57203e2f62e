cmocka = dependency('cmocka')

foreach name : ['endpoint', 'events', 'parser', 'pending', 'queue', 'redact', 'report', 'rules', 'scram', 'steps']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [proxy, cmocka])
  test(name, program, env: {'UBSAN_OPTIONS': 'halt_on_error=1'}, timeout: 120)
endforeach

executable('lock_driver', '../support/lock_driver.c', dependencies: proxy)
