geom_sources += files('cancel.c', 'dissolve.c', 'edges.c', 'flatten.c', 'intake.c', 'merge.c', 'noding.c',
                      'order.c', 'orientation.c', 'overlay.c', 'partial.c', 'pieces.c',
                      'point_set.c', 'polygons.c', 'rings.c', 'screen.c', 'splits.c', 'union.c',
                      'winding.c')
