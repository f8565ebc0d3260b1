osm_library = static_library('osm', dependencies: base_dependency, gnu_symbol_visibility: 'hidden')
osm_dependency = declare_dependency(link_with: osm_library, dependencies: base_dependency)
