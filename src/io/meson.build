io_sources = files(
  'options.c',
  'reader.c',
  'staging.c',
)
io_dependencies = [osm_dependency]
io_library = static_library('io', io_sources, dependencies: io_dependencies, gnu_symbol_visibility: 'hidden')
io_dependency = declare_dependency(link_with: io_library, dependencies: io_dependencies)
