# Finds the chosen server's folders, its headers, and the GEOS that its PostGIS uses.
pg_config = find_program(get_option('pg_config'))
pg = {}
foreach name : ['bindir', 'includedir-server', 'pkglibdir', 'sharedir']
  pg += {name: run_command(pg_config, '--' + name, check: true).stdout().strip()}
endforeach
server_dependency = declare_dependency(compile_args: ['-isystem', pg['includedir-server'],
                                                      '-idirafter' + meson.current_source_dir()])

# A server that brings its own GEOS, as conda's does, has geos-config beside it.
geos_config = find_program(pg['bindir'] / 'geos-config', 'geos-config')
geos_includes = run_command(geos_config, '--includes', check: true).stdout().strip()
geos_prefix = run_command(geos_config, '--prefix', check: true).stdout().strip()
geos_compile_args = ['-DGEOS_USE_ONLY_R_API']
geos_link_args = run_command(geos_config, '--clibs', check: true).stdout().split()
if geos_prefix != '/usr'
  geos_compile_args += ['-isystem', geos_includes]
  geos_link_args += ['-Wl,-rpath,' + geos_prefix / 'lib']
endif
geos_dependency = declare_dependency(compile_args: geos_compile_args, link_args: geos_link_args)
