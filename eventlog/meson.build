eventlog_include = [format_include, include_directories('.')]
eventlog_needs = [zstd, cbor, xxhash]
reader_needs = eventlog_needs + [dependency('jansson', version: '>= 2.11'), threads]

# What the tracer and the reader share.
codec_sources = files(
  'block.c',
  'escape.c',
  'family.c',
  'header_pack.c',
  'header_unpack.c',
  'part.c',
  'record.c',
  'schema.c',
  'symbols.c',
  'text.c',
  'words.c',
)

reader_sources = files(
  'ghc.c',
  'ghc_header.c',
  'ghc_stream.c',
  'ghc_table.c',
  'input.c',
  'lines.c',
  'lines_event.c',
  'merge.c',
  'native.c',
  'native_family.c',
  'native_seek.c',
  'native_stream.c',
  'native_tail.c',
  'reader.c',
  'table_batch.c',
  'table_fill.c',
  'table_pack.c',
  'table_unpack.c',
  'writer.c',
)

codec = static_library(
  'codec',
  codec_sources,
  include_directories: eventlog_include,
  dependencies: eventlog_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)
reader = static_library(
  'reader',
  reader_sources,
  include_directories: eventlog_include,
  dependencies: reader_needs,
  gnu_symbol_visibility: 'hidden',
  pic: true,
)

# For the analyzer and the tests, which also use what is not public.
eventlog_inside = declare_dependency(
  link_with: [reader, codec],
  include_directories: eventlog_include,
  dependencies: reader_needs,
)

join_objects = find_program('join_objects.sh')
objcopy = find_program('objcopy')
evlog_object = custom_target(
  input: [reader, codec],
  output: 'evlog.o',
  command: [join_objects, '@OUTPUT@', 'evlog_', objcopy, '@INPUT@', cc.cmd_array()],
)
static_library('evlog', evlog_object, link_language: 'c', install: true)
libevlog = shared_library('evlog', link_whole: [reader, codec], dependencies: reader_needs, version: '1.0.0', install: true)
evlog_dep = declare_dependency(link_with: libevlog, include_directories: eventlog_include)
meson.override_dependency('evlog', evlog_dep)

install_headers('evlog.h', subdir: 'evtrace')
pkgconfig.generate(libevlog, description: 'Reads evtrace logs and GHC eventlogs', subdirs: 'evtrace', libraries_private: reader_needs)
