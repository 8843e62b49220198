# The report's page, as one C string. The scripts are listed so that each follows those that it imports.
page_scripts = files(
  'dom.js',
  'units.js',
  'track.js',
  'trace.js',
  'measures.js',
  'view.js',
  'rows.js',
  'paint.js',
  'timeline.js',
  'gestures.js',
  'search.js',
  'inspector.js',
  'tables.js',
  'charts.js',
  'flame.js',
  'main.js',
)

analyzer_sources += custom_target(
  'page',
  input: [files('embed.py', 'index.html', 'style.css'), page_scripts],
  output: 'page_text.c',
  command: [import('python').find_installation(), '@INPUT@', '@OUTPUT@'],
)
