glib = dependency('glib-2.0', version: '>= 2.68')
jansson = dependency('jansson')

# Each is commands/NAME.c, and help lists them in this order.
command_names = [
  'info',
  'show',
  'stats',
  'timeline',
  'threads',
  'gc',
  'spans',
  'heap',
  'profile',
  'messages',
  'diagnose',
  'why',
  'plot',
  'report',
  'validate',
  'check',
  'diff',
  'convert',
  'export',
  'record',
]

analyzer_sources = files(
  'analyses/bands.c',
  'analyses/call_clock.c',
  'analyses/call_graph.c',
  'analyses/call_nodes.c',
  'analyses/call_tree.c',
  'analyses/cost_centres.c',
  'analyses/fairness.c',
  'analyses/figures.c',
  'analyses/gauges.c',
  'analyses/gc.c',
  'analyses/heap.c',
  'analyses/info.c',
  'analyses/last_moments.c',
  'analyses/last_stacks.c',
  'analyses/occupancy.c',
  'analyses/pauses.c',
  'analyses/profile_changes.c',
  'analyses/profile_views.c',
  'analyses/sched.c',
  'analyses/spans.c',
  'analyses/sparks.c',
  'analyses/stalls.c',
  'analyses/stats.c',
  'analyses/summary.c',
  'analyses/threads.c',
  'analyses/timeline.c',
  'analyses/traffic.c',
  'analyses/turns.c',
  'cli/alignment.c',
  'cli/completions.c',
  'cli/help.c',
  'cli/labelled.c',
  'cli/manual.c',
  'cli/outfile.c',
  'cli/prefetch.c',
  'cli/profiling.c',
  'cli/reading.c',
  'cli/request.c',
  'diagnosis/deadlock.c',
  'diagnosis/diagnosis.c',
  'diagnosis/finding.c',
  'diagnosis/gc_bound.c',
  'diagnosis/gc_sync_stall.c',
  'diagnosis/heap_growth.c',
  'diagnosis/load_imbalance.c',
  'diagnosis/lock_convoy.c',
  'diagnosis/loss.c',
  'diagnosis/machine_busy.c',
  'diagnosis/slow_spans.c',
  'diagnosis/spark_waste.c',
  'diagnosis/stm_contention.c',
  'diagnosis/vm_lock.c',
  'export/chrome.c',
  'export/csv.c',
  'export/ghc.c',
  'export/ghc_file.c',
  'export/profiles.c',
  'export/sink.c',
  'gate/balance.c',
  'gate/baseline.c',
  'gate/breaches.c',
  'gate/catalogue.c',
  'gate/comparison.c',
  'gate/comparison_report.c',
  'gate/delivery.c',
  'gate/exact.c',
  'gate/excerpt.c',
  'gate/invariants.c',
  'gate/load.c',
  'gate/rules.c',
  'gate/runs.c',
  'gate/significance.c',
  'gate/textfile.c',
  'model/clocks.c',
  'model/collections.c',
  'model/histogram.c',
  'model/lanes.c',
  'model/messages.c',
  'model/model.c',
  'model/names.c',
  'model/pairing.c',
  'model/series.c',
  'model/sites.c',
  'model/spans.c',
  'model/stacks.c',
  'model/thread_table.c',
  'model/threads.c',
  'model/top.c',
  'model/window.c',
  'picture/amount_charts.c',
  'picture/chart.c',
  'picture/lane_charts.c',
  'picture/latency_charts.c',
  'picture/run_charts.c',
  'picture/scene.c',
  'record/adapters.c',
  'record/child.c',
  'record/logs.c',
  'record/program.c',
  'render/findings.c',
  'render/glyphs.c',
  'render/gnuplot.c',
  'render/json.c',
  'render/lanes.c',
  'render/shell.c',
  'render/terminal.c',
  'render/verdict_forms.c',
  'report/arrows.c',
  'report/detail.c',
  'report/page_charts.c',
  'report/page_lanes.c',
  'report/page_text.c',
  'report/windows.c',
  'results/results.c',
  'results/units.c',
  'results/verdict.c',
  'rewrite/restate.c',
  'rewrite/rewrite.c',
  'why/crossings.c',
  'why/explain.c',
  'why/path.c',
  'why/spool.c',
  'why/tally.c',
  'why/trail.c',
  'why/why.c',
)

analyzer_needs = [eventlog_inside, glib, jansson, math, threads]
analyzer_args = ['-DEVTRACE_VERSION="@0@"'.format(meson.project_version())]
# `record` finds its adapters from where it is, so an installation can be moved.
to_prefix = ''
foreach _ : get_option('bindir').split('/')
  to_prefix += '../'
endforeach
analyzer_args += '-DEVTRACE_ADAPTERS_FROM_BINDIR="@0@"'.format(to_prefix / get_option('libdir') / 'evtrace')
subdir('page')

command_list = ''
foreach name : command_names
  analyzer_sources += files('commands' / name + '.c')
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
