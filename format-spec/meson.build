format_include = include_directories('.')

install_headers('events.def', 'evtrace_chunk.h', 'evtrace_events.h', subdir: 'evtrace')
