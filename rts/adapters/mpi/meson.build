mpi = dependency('mpi', language: 'c', include_type: 'system', required: get_option('mpi'))

# It uses the shared tracer, so a program's own spans and markers land in the same log.
if mpi.found() and get_option('b_sanitize') == 'none'
  shared_module(
    'evtrace-mpi',
    files('collectives.c', 'communicators.c', 'point_to_point.c', 'rank.c', 'requests.c'),
    dependencies: [mpi, evtrace_dep],
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: get_option('libdir') / 'evtrace' / 'mpi',
    install_rpath: '$ORIGIN/../..',
  )
  if get_option('tests')
    executable('job', meson.project_source_root() / 'tests/mpi/job.c', dependencies: [mpi, threads])
  endif
endif
