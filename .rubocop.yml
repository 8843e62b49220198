AllCops:
  TargetRubyVersion: 3.1
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    - 'build/**/*'
    - 'node_modules/**/*'
    # Fixed workloads, kept as they were measured.
    - 'tests/bench/peers/*'
