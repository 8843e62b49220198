executable('pool', 'pool.c', dependencies: evtrace_dep)

if not is_variable('runtime_dep')
  subdir_done()
endif

workload = static_library('workload', 'workload.c', dependencies: runtime_dep)
foreach name : ['faults', 'pingpong', 'server', 'sparks', 'tree', 'workers']
  executable(name, name + '.c', link_with: workload, dependencies: runtime_dep)
endforeach
