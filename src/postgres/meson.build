pg_config = find_program(get_option('pg_config'))
pg = {}
foreach name : ['includedir-server', 'pkglibdir', 'sharedir']
  pg += {name: run_command(pg_config, '--' + name, check: true).stdout().strip()}
endforeach
server_dependency = declare_dependency(compile_args: ['-isystem', pg['includedir-server'],
                                                      '-idirafter' + meson.current_source_dir() / 'server'])

extension_sources = files('catalog.c', 'fallback.c', 'module.c', 'operand.c', 'predicate.c', 'workload.c')
extension_sql = files('selion.sql')
subdir('join')
subdir('scan')
subdir('union')

shared_module('selion', extension_sources, name_prefix: '', gnu_symbol_visibility: 'hidden',
              c_args: ['-fno-strict-aliasing', '-fwrapv', '-Wno-missing-field-initializers'],
              dependencies: [server_dependency, geom_dependency],
              install: true, install_dir: pg['pkglibdir'])

extension_folder = pg['sharedir'] / 'extension'
configure_file(input: 'selion.control.in', output: 'selion.control',
               configuration: {'version': meson.project_version()}, install_dir: extension_folder)
# Released scripts never change. What is new goes into the last update.
to_0_2 = files('update-0.2.0.sql')
to_0_3 = files('update-0.3.0.sql')
foreach name, parts : {'0.1.0': extension_sql, '0.1.0--0.2.0': to_0_2, '0.2.0': extension_sql + to_0_2,
                       '0.2.0--0.3.0': to_0_3, '0.3.0': extension_sql + to_0_2 + to_0_3}
  custom_target(input: parts, output: 'selion--@0@.sql'.format(name), command: [find_program('cat'), '@INPUT@'],
                capture: true, build_by_default: true, install: true, install_dir: extension_folder)
endforeach
configure_file(output: 'pg_bindir', command: [pg_config, '--bindir'], capture: true)
