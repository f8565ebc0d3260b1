extension_sources += files('aggregate.c', 'state.c', 'stock.c', 'swap.c', 'transfer.c')
extension_sql += files('union.sql')
