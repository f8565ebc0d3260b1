import('pkgconfig').generate(name: 'selion', description: 'OpenStreetMap .osm.pbf files as Arrow batches',
                             libraries: ['-L${libdir}', '-lselion'], subdirs: '.',
                             install_dir: get_option('libdir') / 'pkgconfig')

custom_target(input: 'from_help.py', output: ['selion.1', 'selion'], depend_files: 'selion.1.in',
              command: [python, '@INPUT@', program, '@OUTPUT@'], install: true,
              install_dir: [get_option('mandir') / 'man1', get_option('datadir') / 'bash-completion/completions'])
