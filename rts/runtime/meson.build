# Boost.Context supplies only the context switch. Without it, the runtime and its examples are left out.
boost_context = cc.find_library('boost_context', static: true, required: get_option('tests'))
if not boost_context.found()
  subdir_done()
endif

runtime = static_library(
  'runtime',
  'collector.c',
  'context.c',
  'heap.c',
  'machine.c',
  'options.c',
  'queues.c',
  'runtime.c',
  'scheduler.c',
  'sparks.c',
  'status.c',
  'sync.c',
  'tasks.c',
  'threads.c',
  'virtual.c',
  'world.c',
  include_directories: 'include',
  c_args: '-DRUNTIME_VERSION="evtrace-runtime @0@"'.format(meson.project_version()),
  dependencies: [evtrace_dep, boost_context],
)
runtime_dep = declare_dependency(
  link_with: runtime,
  include_directories: include_directories('include'),
  dependencies: [evtrace_dep, boost_context],
)
