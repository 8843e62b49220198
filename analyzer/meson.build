glib = dependency('glib-2.0', version: '>= 2.68')
jansson = dependency('jansson')

analyzer_sources = run_command('sh', '-c', 'cd "$0" && ls */*.c | grep -v cli/main.c', meson.current_source_dir(), check: true).stdout().split()
command_names = run_command('sh', '-c', 'cd "$0/commands" && grep -ho "^const struct command [a-z_]*_command" *.c | sed "s/.* //; s/_command$//"', meson.current_source_dir(), check: true).stdout().split()

analyzer_needs = [eventlog_inside, glib, jansson, math, threads]
analyzer_args = ['-DEVTRACE_VERSION="@0@"'.format(meson.project_version())]
# `record` finds its adapters from where it is, so an installation can be moved.
to_prefix = ''
foreach _ : get_option('bindir').split('/')
  to_prefix += '../'
endforeach
analyzer_args += '-DEVTRACE_ADAPTERS_FROM_BINDIR="@0@"'.format(to_prefix / get_option('libdir') / 'evtrace')
if import('fs').exists('page/meson.build')
  subdir('page')
endif

command_list = ''
foreach name : command_names
  command_list += 'COMMAND(@0@)'.format(name)
endforeach

analyzer = static_library('analyzer', analyzer_sources, c_args: analyzer_args, dependencies: analyzer_needs)
analyzer_inside = declare_dependency(link_with: analyzer, include_directories: '.', dependencies: analyzer_needs)

evtrace_command = executable(
  'evtrace',
  'cli/main.c',
  c_args: analyzer_args + ['-DCOMMAND_LIST=' + command_list],
  dependencies: analyzer_inside,
  install: true,
)

if meson.can_run_host_binaries()
  foreach file, made : {
    'evtrace.1': ['--manual', 'man', get_option('mandir') / 'man1'],
    'evtrace.bash': ['--completions', 'bash', get_option('datadir') / 'bash-completion/completions'],
    '_evtrace': ['--completions', 'zsh', get_option('datadir') / 'zsh/site-functions'],
    'evtrace.fish': ['--completions', 'fish', get_option('datadir') / 'fish/vendor_completions.d'],
  }
    custom_target(
      output: file,
      command: [evtrace_command, made[0], made[1]],
      capture: true,
      install: true,
      install_dir: made[2],
    )
  endforeach
endif
