cmocka = dependency('cmocka')

# Every C file in these folders is one program.
foreach folder, needs : {
  'unit': [cmocka, analyzer_inside, evtrace_dep],
  'programs': [evtrace_dep, evlog_dep, math],
  'bench': [evtrace_dep, evlog_dep, math],
}
  found = run_command('sh', '-c', 'ls "$0" | sed -n "s/\\.c$//p"', meson.current_source_dir() / folder, check: true)
  foreach name : found.stdout().split()
    executable(name, folder / name + '.c', dependencies: needs + get_variable('runtime_dep', []))
  endforeach
endforeach

if get_option('fuzz') and import('fs').exists('fuzz/meson.build')
  subdir('fuzz')
endif
