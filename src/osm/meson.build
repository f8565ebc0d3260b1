osm_sources = files(
  'bbox.c',
  'blob.c',
  'block.c',
  'config.c',
  'deltas.c',
  'extract.c',
  'feature_list.c',
  'filter.c',
  'id_map.c',
  'id_search.c',
  'layers.c',
  'layout.c',
  'nodes.c',
  'pbf_file.c',
  'relations.c',
  'scan.c',
  'store.c',
  'way_record.c',
  'ways.c',
)
osm_dependencies = [base_dependency, dependency('libdeflate'), dependency('libzstd'), dependency('liblz4'),
                    dependency('libxxhash')]
osm_library = static_library('osm', osm_sources, dependencies: osm_dependencies,
                             gnu_symbol_visibility: 'hidden')
osm_dependency = declare_dependency(link_with: osm_library, dependencies: osm_dependencies)
