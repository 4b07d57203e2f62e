project(
  'ddlgate',
  'c',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=0.61',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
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
