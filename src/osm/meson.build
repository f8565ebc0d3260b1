osm_sources = files(
  'attributes.c',
  'bbox.c',
  'blob.c',
  'block.c',
  'config.c',
  'deltas.c',
  'excerpts.c',
  'extract.c',
  'feature_list.c',
  'filter.c',
  'id_bits.c',
  'id_map.c',
  'id_merge.c',
  'id_search.c',
  'id_sort.c',
  'index.c',
  'layers.c',
  'layout.c',
  'nodes.c',
  'pbf_file.c',
  'profile_builder.c',
  'relations.c',
  'scan.c',
  'store.c',
  'way_record.c',
  'ways.c',
)
osm_dependencies = [base_dependency, dependency('libdeflate'), dependency('libzstd'), dependency('liblz4'),
                    dependency('libxxhash')]
# GCC would move a pair of pointers as one vector, which stalls on the two stores that just wrote them.
osm_arguments = cc.get_supported_arguments('-fno-tree-slp-vectorize')
osm_library = static_library('osm', osm_sources, dependencies: osm_dependencies, c_args: osm_arguments,
                             gnu_symbol_visibility: 'hidden')
osm_dependency = declare_dependency(link_with: osm_library, dependencies: osm_dependencies)
