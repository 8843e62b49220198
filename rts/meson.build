subdir('trace')
foreach part : ['runtime', 'examples', 'adapters/native', 'adapters/ruby', 'adapters/mpi']
  if import('fs').exists(part / 'meson.build')
    subdir(part)
  endif
endforeach
