base = declare_dependency(
  include_directories: root,
  link_with: static_library('base', 'alloc.c', 'budget.c', 'buffer.c', include_directories: root),
)
