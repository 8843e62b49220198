trace_include = [format_include, include_directories('.')]
trace_needs = eventlog_needs + threads

trace_sources = run_command('sh', '-c', 'cd "$0" && ls *.c', meson.current_source_dir(), check: true).stdout().split()

tracer = static_library(
  'tracer',
  trace_sources,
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

install_headers('evtrace.h', 'evtrace_inline.h', subdir: 'evtrace')
pkgconfig.generate(libevtrace, description: 'A binary eventlog tracer for language runtimes', subdirs: 'evtrace', libraries_private: trace_needs)
