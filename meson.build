project('selion', 'c', version: '0.1.0', license: 'MIT', meson_version: '>=1.0',
        default_options: ['c_std=gnu11', 'warning_level=2', 'buildtype=release'])

cc = meson.get_compiler('c')
# Fused multiply-adds would change the last bit of coordinates and predicates.
add_project_arguments('-D_GNU_SOURCE', '-ffp-contract=off', '-fno-math-errno',
                      '-DSELION_VERSION="@0@"'.format(meson.project_version()), language: 'c')
includes = include_directories('include', 'src')

cmocka = dependency('cmocka', required: get_option('tests'))

subdir('src/base')

if get_option('pg_config') != ''
  subdir('src/geom')
  subdir('src/postgres')
  if get_option('tests')
    subdir('tests/unit/geom')
  endif
  subdir_done()
endif

subdir('src/osm')
subdir('src/cuda')
subdir('src/io')
subdir('src/cli')

libselion = shared_library('selion', link_whole: [base_library, osm_library, io_library],
                           dependencies: io_dependency, version: meson.project_version(), install: true)
executable('selion', cli_sources, dependencies: [io_dependency, cli_dependencies], install: true)
install_headers('include/selion.h', 'include/selion_arrow.h')

if get_option('tests')
  subdir('tests/unit')
endif
