project(
  'ddlgate',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  # c2x is C23, under the name that Debian 12's meson knows.
  default_options: ['c_std=c2x', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
if not cc.version().version_compare(cc.get_id() == 'clang' ? '>=22' : '>=16')
  error('ddlgate needs GCC 16 or Clang 22, but the compiler is', cc.get_id(), cc.version())
endif

fs = import('fs')
root = include_directories('.')

add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  language: 'c',
)

jansson = dependency('jansson')

subdir('base')
subdir('parser')
subdir('rules')
subdir('proxy')

ddlgate = executable('ddlgate', 'proxy/main.c', dependencies: proxy, install: true)

subdir('packaging')

if get_option('tests')
  subdir('tests/unit')
endif
if get_option('tests') or get_option('fuzz')
  subdir('tests/sim')
  subdir('tests/fuzz')
endif
