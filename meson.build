project(
  'evtrace',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['buildtype=release', 'c_std=gnu11', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  cc.get_supported_arguments(
    '-Wconversion',
    '-Wformat=2',
    '-Wmissing-prototypes',
    '-Wno-missing-field-initializers',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-fno-plt',
    # Without this, x86 turns a prefetch for writing into one for reading.
    '-mprfchw',
  ),
  language: 'c',
)

pkgconfig = import('pkgconfig')
threads = dependency('threads')
zstd = dependency('libzstd', version: '>= 1.5.1')
cbor = dependency('libcbor')
xxhash = dependency('libxxhash', version: '>= 0.8')
math = cc.find_library('m')

subdir('format-spec')
subdir('eventlog')
subdir('rts')
subdir('analyzer')
if get_option('tests')
  subdir('tests')
endif
