cmocka = dependency('cmocka')

unit = [
  'test_clock',
  'test_histogram',
  'test_hooks',
  'test_significance',
  'test_spool',
  'test_trail',
]
programs = [
  'api_tour',
  'damage',
  'green_hooks',
  'heartbeat',
  'hook_storm',
  'hook_tour',
  'lifecycle',
  'mishaps',
  'ranks',
  'readback',
  'runtime_mix',
  'sequences',
  'troubles',
  'varied',
  'vm_script',
]
bench = [
  'hook_cost',
  'measure',
  'record_cost',
  'shapes',
]

foreach folder, group : {
  'unit': [unit, [cmocka, analyzer_inside]],
  'programs': [programs, [evlog_dep, math]],
  'bench': [bench, [evlog_dep, math]],
}
  foreach name : group[0]
    executable(name, folder / name + '.c', dependencies: group[1] + [evtrace_dep, runtime_dep])
  endforeach
endforeach

if get_option('fuzz')
  subdir('fuzz')
endif
