project(
  'ddlgate',
  'c',
  version: '0.1.0',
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

if fs.exists('packaging/meson.build')
  subdir('packaging')
endif
if fs.exists('tests/meson.build')
  subdir('tests')
endif
