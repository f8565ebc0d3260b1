io_sources = files(
  'arrow_columns.c',
  'arrow_geometry.c',
  'arrow_nodes.c',
  'arrow_schema.c',
  'options.c',
  'reader.c',
  'reproject.c',
  'staging.c',
)
io_dependencies = [osm_dependency, dependency('dl'), dependency('proj').partial_dependency(compile_args: true)]
io_library = static_library('io', io_sources, dependencies: io_dependencies, gnu_symbol_visibility: 'hidden')
io_dependency = declare_dependency(link_with: io_library, dependencies: io_dependencies)
