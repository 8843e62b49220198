libdw = dependency('libdw', required: get_option('libdw'))
native_install_dir = get_option('libdir') / 'evtrace' / 'native'

# The adapter has a hidden copy of the tracer, so that it can tell when the program has one of its own.
native_link_args = ['-Wl,--exclude-libs,ALL', '-Wl,-z,now']
if host_machine.cpu_family() == 'x86_64'
  native_link_args += '-Wl,--version-script=' + meson.current_source_dir() / 'native.map'
endif

# It relies on glibc 2.35. A sanitizer's runtime would have to be preloaded before it.
if cc.has_function('_dl_find_object') and get_option('b_sanitize') == 'none'
  shared_module(
    'evtrace-native',
    files('boehm.c', 'calls.c', 'ghc.c', 'locks.c', 'lookup.c', 'places.c', 'process.c', 'threads.c', 'waits.c'),
    c_args: ['-fexceptions', '-U_FORTIFY_SOURCE'] + (libdw.found() ? ['-DHAVE_LIBDW'] : []),
    dependencies: [libdw, trace_needs],
    gnu_symbol_visibility: 'hidden',
    include_directories: trace_include,
    link_args: native_link_args,
    link_with: [tracer, codec],
    install: true,
    install_dir: native_install_dir,
  )
endif

executable(
  'evtrace-check-flags',
  'check_flags.c',
  dependencies: trace_needs,
  include_directories: trace_include,
  link_with: [tracer, codec],
  install: true,
  install_dir: native_install_dir,
)
