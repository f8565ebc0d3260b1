io_library = static_library('io', dependencies: osm_dependency, gnu_symbol_visibility: 'hidden')
io_dependency = declare_dependency(link_with: io_library, dependencies: osm_dependency)
