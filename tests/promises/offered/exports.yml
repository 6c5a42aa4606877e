# Written by tests/promises/record.py from release 581c8fc. Do not edit.
names: [AbtestError, Result, __version__, backends, best_options, bisect, compare, history, hunt,
  load, nightly, select, tune]
functions:
  backends: [ref=None, new=None, '**options']
  best_options: [workload, params, k=1, hardware=None, '**options']
  bisect: ['**options']
  compare: [ref=None, new=None, '**options']
  history: [state=None, '*workloads', '**options']
  hunt: [ref=None, new=None, '**options']
  load: ['*paths', '**options']
  nightly: ['**options']
  select: [path, '**options']
  tune: [ref=None, '**options']
