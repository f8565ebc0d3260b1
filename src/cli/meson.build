cli_sources = files('check.c', 'checksum.c', 'feedback.c', 'main.c')
cli_dependencies = []
