fuzzer = declare_dependency(link_args: '-fsanitize=fuzzer')
fuzz_commands = static_library(
  'fuzz_commands',
  'commands.c',
  c_args: '-DCOMMAND_LIST=' + command_list,
  dependencies: analyzer_inside,
)

foreach name, source : {'native': 'fuzz_native.c', 'ghc': 'fuzz_bytes.c', 'text': 'fuzz_bytes.c'}
  executable('fuzz_' + name, source, link_whole: fuzz_commands, dependencies: [fuzzer, analyzer_inside])
endforeach

executable(
  'fuzz_flags',
  'fuzz_flags.c',
  link_with: [tracer, codec],
  include_directories: trace_include,
  dependencies: trace_needs + fuzzer,
)
