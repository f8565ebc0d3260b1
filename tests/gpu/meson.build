emulation = [cuda_host_library, emulation_library]
both_devices_library = static_library('both_devices', 'both_devices.c', '../../src/cli/checksum.c',
                                      dependencies: io_dependency)
# Linked whole, so that its gpu_module_load is the one that is used.
both_devices = declare_dependency(link_whole: both_devices_library, link_with: emulation,
                                  dependencies: io_dependency)
if get_option('fuzz')
  subdir_done()
endif

shared_library('selion_emulated', link_whole: emulation, dependencies: osm_dependency)

tiny_map = custom_target(output: 'tiny.osm.pbf', input: 'tiny_map.py',
                         env: {'PYTHONPATH': meson.project_source_root() / 'tools'},
                         command: [find_program('python3'), '@INPUT@', '@OUTPUT@'])
test('gpu_faults',
     executable('gpu_faults', 'faults.c', dependencies: [cmocka, both_devices],
                link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=aligned_alloc,' +
                           '--wrap=_Znwm,--wrap=_Znam'),
     args: tiny_map, timeout: 600)
