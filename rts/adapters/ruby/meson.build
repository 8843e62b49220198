ruby = find_program('ruby', required: get_option('ruby'))
if not ruby.found()
  subdir_done()
endif
# Ruby itself says where its headers are, so that they are the ones of the Ruby on the PATH.
ruby_config = run_command(
  ruby,
  '-rrbconfig',
  '-e',
  'puts RUBY_VERSION, RbConfig::CONFIG.values_at(*%w[rubyhdrdir rubyarchhdrdir ruby_version arch])',
  check: true,
).stdout().split('\n')
ruby_fits = ruby_config[0].version_compare('>= 3.1') and import('fs').exists(ruby_config[1] / 'ruby.h')
if get_option('ruby').require(ruby_fits, error_message: 'needs Ruby 3.1 or later, with its headers').disabled()
  subdir_done()
endif

ruby_install_dir = get_option('libdir') / 'evtrace' / 'ruby'
ruby_sources = files('ext/calls.c', 'ext/evtrace_ext.c', 'ext/gc.c', 'ext/names.c', 'ext/threads.c')

shared_module(
  'evtrace_ext',
  ruby_sources,
  name_prefix: '',
  c_args: ['-isystem' + ruby_config[1], '-isystem' + ruby_config[2]],
  dependencies: evtrace_dep,
  gnu_symbol_visibility: 'hidden',
  install: true,
  install_dir: ruby_install_dir,
  install_rpath: '$ORIGIN/../..',
)

foreach file : ['evtrace.rb', 'evtrace_record.rb']
  configure_file(input: 'lib' / file, output: file, copy: true, install_dir: ruby_install_dir)
endforeach
configure_file(
  output: 'built_for',
  command: ['echo', ruby_config[3], ruby_config[4]],
  capture: true,
  install_dir: ruby_install_dir,
)

# For any other Ruby.
custom_target(
  output: 'evtrace.gem',
  command: [
    ruby,
    '-rrubygems/package',
    '-e',
    'out = File.expand_path(ARGV[1]); Dir.chdir(ARGV[0]); Gem::DefaultUserInteraction.ui = Gem::SilentUI.new; '
    + 'Gem::Package.build(Gem::Specification.load("evtrace.gemspec"), false, false, out)',
    meson.current_source_dir(),
    '@OUTPUT@',
  ],
  depend_files: ruby_sources + files('evtrace.gemspec', 'ext/adapter.h', 'ext/extconf.rb', 'lib/evtrace.rb'),
  install: true,
  install_dir: ruby_install_dir,
)
