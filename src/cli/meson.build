cli_sources = files('check.c', 'feedback.c', 'main.c')
cli_dependencies = []
