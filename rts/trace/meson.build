trace_include = [format_include, include_directories('.')]
trace_needs = eventlog_needs + threads

trace_sources = files(
  'caps.c',
  'checkers.c',
  'clock.c',
  'console.c',
  'cutting.c',
  'debug.c',
  'dispatch.c',
  'dumps.c',
  'emission.c',
  'emit.c',
  'flags.c',
  'flusher.c',
  'gates.c',
  'held.c',
  'hooks.c',
  'invocation.c',
  'labels.c',
  'lineage.c',
  'logfile.c',
  'names.c',
  'opening.c',
  'os.c',
  'places.c',
  'pool.c',
  'probes.c',
  'readers.c',
  'recorder.c',
  'restater.c',
  'ring.c',
  'rotation.c',
  'sealer.c',
  'session.c',
  'tracepoints.c',
  'writer.c',
)

has_probes = cc.has_header('sys/sdt.h', required: get_option('probes'))
if has_probes
  custom_target(
    input: 'provider.d.in',
    output: 'evtrace.d',
    command: [cc.cmd_array(), '-E', '-P', '-xc', '-I' + meson.project_source_root() / 'format-spec', '-MD', '-MF', '@DEPFILE@', '@INPUT@', '-o', '@OUTPUT@'],
    depfile: 'provider.deps',
    install: true,
    install_dir: get_option('datadir') / 'evtrace',
  )
endif

tracer = static_library(
  'tracer',
  trace_sources,
  c_args: has_probes ? ['-DEVTRACE_HAS_PROBES'] : [],
  include_directories: eventlog_include,
  dependencies: trace_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

evtrace_object = custom_target(
  input: [tracer, codec],
  output: 'evtrace.o',
  command: [join_objects, '@OUTPUT@', 'evt_', objcopy, '@INPUT@', cc.cmd_array()],
)
libevtrace_static = static_library('evtrace', evtrace_object, link_language: 'c', install: true)

# Never unloaded: the flusher and thread-exit handlers run its code.
libevtrace = shared_library(
  'evtrace',
  link_whole: [tracer, codec],
  dependencies: trace_needs,
  link_args: ['-Wl,-z,nodelete'],
  version: '1.0.0',
  install: true,
)
evtrace_dep = declare_dependency(link_with: libevtrace, include_directories: trace_include, dependencies: threads)
meson.override_dependency('evtrace', evtrace_dep)

install_headers('evtrace.h', 'evtrace_hooks.h', 'evtrace_inline.h', subdir: 'evtrace')
pkgconfig.generate(libevtrace, description: 'A binary eventlog tracer for language runtimes', subdirs: 'evtrace', libraries_private: trace_needs)
