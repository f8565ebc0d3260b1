extension_sources += files(
  'build.c',
  'candidates.c',
  'condition.c',
  'cost.c',
  'explain.c',
  'feed.c',
  'index.c',
  'input.c',
  'narrow.c',
  'node.c',
  'path.c',
  'plan.c',
  'probe.c',
  'region.c',
  'sample.c',
  'spool.c',
)
extension_sql += files('join.sql')
