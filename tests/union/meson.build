test('union_faults',
     executable('union_faults', 'faults.c', dependencies: [cmocka, geom_dependency],
                link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup'),
     timeout: 300)
