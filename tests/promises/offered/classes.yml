# Written by tests/promises/record.py from release 581c8fc. Do not edit.
Result:
  cases: list of CaseResult
  rules: Rules
  geomeans: mapping to Change
  environments: mapping to mapping to anything
  differences: list of Difference
  machine: mapping to anything
  warnings: list of text
  shortfalls: list of text
  trust: mapping to Trust
  findings: list of Finding
  hunted: list of Hunted
  models: list of ModelTotal
  columns: list of text
  paired: flag
  interrupted: flag
  stopped: optional text
  elapsed_s: optional number
  timed_share: optional number
  folder: optional path
  labels: mapping to text
  started: optional text
  import_paths: list of path
  summary: mapping to number
  by_device: mapping to list of CaseResult
  must_settle: flag
  exit_code: number
  conclusion: list of anything
  to_json:
    takes: []
    gives: mapping to anything
  rows:
    takes: []
    gives: list of mapping to anything
  to_dataframe:
    takes: []
    gives: table
Bisected:
  steps: list of Culprit
  subjects: mapping to text
  skipped: mapping to text
  versions: number
  comparisons: number
  folder: path
  ends_complete: flag
  interrupted: flag
  culprits: list of Culprit
  exit_code: number
  to_json:
    takes: []
    gives: mapping to anything
  as_text:
    takes: []
    gives: text
Night:
  state: State
  version: optional Version
  alerts: list of Alert
  gaps: list of text
  notes: list of text
  step: optional Result
  drift: optional Result
  folder: optional path
  exit_code: number
  to_json:
    takes: []
    gives: mapping to anything
History:
  trends: list of Trend
  moments: list of Moment
  other_machines: mapping to number
  regressions: list of Regression
  baseline: optional Version
  case_columns:
    takes: []
    gives: mapping to anything
  machines: list of text
  rows:
    takes: []
    gives: list of mapping to anything
  to_dataframe:
    takes: [cases=False]
    gives: table
  to_json:
    takes: []
    gives: mapping to anything
Speedups:
  results: list of Speedup
  shortfalls: list of text
  notes: list of text
  comparison: optional Result
  broke: list of Speedup
  only_stats: flag
  interrupted: flag
  conclusion: list of anything
  exit_code: number
  rows:
    takes: []
    gives: list of mapping to anything
  to_dataframe:
    takes: []
    gives: table
  to_json:
    takes: []
    gives: mapping to anything
Tuned:
  tunings: list of Tuning
  shortfalls: list of text
  notes: list of text
  interrupted: flag
  exit_code: number
  to_json:
    takes: []
    gives: mapping to anything
Selected:
  log: TemplateLog
  solutions: list of Solution
  knee: optional number
  interrupted: flag
  verbose: flag
  exit_code: number
  to_json:
    takes: []
    gives: mapping to anything
CaseResult:
  case: Case
  verdict: text
  clocks: mapping to Reading
  clock: text
  cause: optional text
  replicates: number
  calls: number
  reason: optional text
  failed_sides: list of text
  allowed: flag
  first_call_s: mapping to number
  peak_device_bytes: mapping to number
  caveats: list of text
  outputs: text
  outputs_detail: optional text
  outputs_in_doubt: flag
  largest_error: optional number
  peak_bytes: mapping to number
  memory_grew: flag
  tflops: mapping to number
  gbps: mapping to number
  reading: optional Reading
  unreached: flag
  faults: mapping to flag
  gaps:
    takes: [must_settle]
    gives: mapping to flag
  to_json:
    takes: []
    gives: mapping to anything
Rules:
  threshold: number
  alpha: number
  allow: list of text
  strict: flag
  min_calls: optional number
  threshold_of:
    takes: [case]
    gives: number
  allows:
    takes: [case]
    gives: flag
Change:
  delta: number
  ci: list of number
  p_value: number
  of:
    takes: [log_ratio]
    gives: Change
Difference: {what: text, ref: optional text, new: optional text}
Trust: {cases: number, false_alarms: number, inconclusive: number, replicate_noise: optional number,
  parent_bias: optional number, resolves_quickly: optional number, resolves_at_best: optional number,
  detections: list of Detection, trusted: flag}
Finding:
  kind: text
  workload: text
  device: text
  mode: text
  threads: number
  where: text
  delta: number
  ci: list of number
  case_ids: list of text
  inside: number
  changed: number
  example: Case
  example_s: list of number
  outside: number
  outside_changed: number
  outside_unchanged: number
  confirmed_on: number
  added_s: optional number
  added_ci: list of number
  reproducer: optional text
  profile: list of Gain
  to_json:
    takes: []
    gives: mapping to anything
  from_json:
    takes: [data]
    gives: Finding
Hunted: {case_id: text, searched: number, best_by_generation: list of number, genome: list of list
    of number}
ModelTotal:
  name: text
  device: text
  threads: number
  calls: number
  timed_calls: number
  ref_s: number
  change: optional Change
  ops: list of OpShare
  to_json:
    takes: []
    gives: mapping to anything
Culprit: {kind: text, parent: text, candidates: list of text, cases: list of CaseResult, commit: text,
  change: optional Change}
State:
  key: text
  nights: number
  baseline: optional Version
  configured_baseline: optional text
  previous: optional Version
  idle_nights: number
  troubles_told: list of text
  regressions: list of Regression
  suspects: list of Suspect
  outbox: list of Alert
  project: text
  anchors: mapping to Version
  with_status:
    takes: ['*statuses']
    gives: list of Regression
  needed: list of text
  rebaseline:
    takes: [version]
    gives: anything
  to_json:
    takes: []
    gives: mapping to anything
  from_json:
    takes: [data]
    gives: State
Version: {spec: text, night: number, title: text, name: text}
Alert: {kind: text, text: text, regression: optional number}
Trend: {workload: text, device: text, moments: list of Moment, levels: list of number, errors: list
    of number, cases: list of number, change_points: list of ChangePoint}
Moment: {version: Version, time: text, baseline: text, machine: text}
Regression:
  number: number
  workload: text
  device: text
  trouble: text
  good: Version
  bad: Version
  cases: list of Case
  deltas: mapping to number
  machine: text
  opened: text
  night: number
  status: text
  latest_delta: optional number
  detail: text
  culprits: text
  note: text
  fixed_on: number
  delta: optional number
  to_json:
    takes: []
    gives: mapping to anything
  from_json:
    takes: [data]
    gives: Regression
  summary:
    takes: []
    gives: mapping to anything
Speedup: {key: text, model: text, parameters: text, backend: text, device: text, threads: number,
  environment: text, environment_name: text, hardware: text, measured_at: number, status: text, reason: optional
    text, speedup: optional number, ci: list of number, eager_s: optional number, seconds: optional
    number, compile_s: optional number, outputs: text, caveats: list of text, cached: flag, setting: list
    of anything}
Tuning:
  key: text
  workload: text
  mode: text
  device: text
  threads: number
  params: mapping to anything
  environment: text
  environment_name: text
  hardware: text
  measured_at: number
  defaults: mapping to anything
  best: mapping to anything
  default_s: optional number
  delta: optional number
  ci: list of number
  verdict: optional text
  candidates: list of mapping to anything
  trials: number
  losses: list of mapping to anything
  problem: optional text
  caveats: list of text
  ranked:
    takes: []
    gives: list of mapping to anything
  falls_short_of:
    takes: [earlier]
    gives: flag
TemplateLog: {shapes: list of Shape, templates: list of Template, unit: text, library: text, notes: list
    of text}
Solution: {n: number, chosen: list of number, total_time: optional number, lower_bound: number, status: text,
  gap: optional number}
Case:
  workload: text
  setup: text
  stmt: text
  params: mapping to anything
  tensors: mapping to TensorSpec
  device: text
  threads: number
  restore: text
  planted: number
  mutates: flag
  requires: list of text
  threshold: optional number
  flops: optional number
  bytes: optional number
  check: optional Check
  mode: text
  host: text
  model: text
  weight: number
  model_calls: number
  skip: text
  variants: mapping to mapping to anything
  stands_for: text
  source: text
  id: text
  seed: number
  input_bytes: number
  to_json:
    takes: []
    gives: mapping to anything
  from_json:
    takes: [data]
    gives: Case
Reading: {verdict: text, change: Change, ref_s: number, new_s: number, estimate: Estimate, samples: mapping
    to list of number}
Detection: {percent: number, planted: number, found: number}
Gain: {kind: text, name: text, ref_s: number, new_s: number}
OpShare: {op: text, calls: number, share: number, change: Change}
Suspect: {good: Version, cases: list of Case, tries: number}
ChangePoint: {moment: Moment, delta: number}
Shape:
  name: text
  count: number
  library_time: number
  times: mapping to number
  choice:
    takes: [allowed]
    gives: optional number
  time_with:
    takes: [choice]
    gives: number
Template: {options: mapping to anything, workload: optional text}
TensorSpec:
  shape: list of number
  dtype: text
  steps: list of number
  layout: list of number
  strides: list of number
  values: text
  range: list of number
  numel: number
  storage_items: number
  storage_bytes: number
  plain:
    takes: [shape, dtype, '**rest']
    gives: TensorSpec
Check: {code: text, rtol: optional number, atol: optional number, slack: number}
Estimate: {value: number, replicate_variance: number, parent_variance: number, freedom: number, replicates: number,
  parent_means: list of number, error: number, interval: list of number, p_value: number}
