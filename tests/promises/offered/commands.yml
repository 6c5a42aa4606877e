# Written by tests/promises/record.py from release 581c8fc. Do not edit.
run:
  arguments: {}
  flags:
    no value: [-h, --help, --version, --test-variance, --no-test-variance, --build, --no-build, --isolate,
      --no-isolate, --cudagraph, --no-cudagraph, --gpu-lockdown, --no-gpu-lockdown, --strict, --no-strict,
      --check, --no-check, --findings, --no-findings, --dry-run, --no-dry-run, --quiet, --no-quiet]
    one value: [--ref, --new, --pr, --repo, --base, --recipe, --ref-index, --new-index, --python,
      --from, -k, --keyword, --cases, --seed, --max-numel, --num-gpus, --ray, --max-memory, --cache,
      --threshold, --alpha, --rtol, --atol, --budget, --timeout, --min-calls, --warmup, --iter, --plant,
      --out, --resume, --csv, --markdown, --junit, --html, --plot, --pytorch-benchmark, --bencher,
      --github-benchmark, --config]
    one value, repeatable: [--ref-var, --new-var, --path, --with, --op, --op-collection, --suite,
      --shapes, --model, --setup, --stmt, --restore, --case, --param, --mode, --dtype, --device, --gpus,
      --cpus, --threads, --allow, --label, --columns]
    a value or none, which means -: [--json]
  defaults: {--op: 'topk,std,sort,matmul', --mode: fwd, --cases: '24', --seed: '0', --max-numel: 32Mi,
    --threads: '1', --max-memory: '80', --cache: warm, --threshold: '5', --alpha: '0.01', --budget: '270',
    --timeout: '60', --min-calls: '460', --iter: '1.5', --plant: '1.5'}
report:
  arguments:
    1:
      takes: one value or more
      choices: []
  flags:
    no value: [-h, --help, --full, --strict, --no-strict, --quiet, --no-quiet]
    one value: [--threshold, --alpha, --csv, --markdown, --junit, --html, --plot, --pytorch-benchmark,
      --bencher, --github-benchmark, --config]
    one value, repeatable: [--allow, --label, --columns]
    a value or none, which means -: [--json]
  defaults: {--threshold: '5', --alpha: '0.01'}
list:
  arguments:
    1:
      takes: any number of values
      choices: []
  flags:
    no value: [-h, --help, --json]
  defaults: {}
hunt:
  arguments: {}
  flags:
    no value: [-h, --help, --test-variance, --no-test-variance, --build, --no-build, --isolate, --no-isolate,
      --cudagraph, --no-cudagraph, --gpu-lockdown, --no-gpu-lockdown, --strict, --no-strict, --check,
      --no-check, --findings, --no-findings, --dry-run, --no-dry-run, --quiet, --no-quiet]
    one value: [--ref, --new, --pr, --repo, --base, --recipe, --ref-index, --new-index, --python,
      --from, -k, --keyword, --seed, --max-numel, --num-gpus, --ray, --max-memory, --cache, --threshold,
      --alpha, --rtol, --atol, --budget, --timeout, --min-calls, --warmup, --iter, --out, --csv, --markdown,
      --junit, --html, --plot, --pytorch-benchmark, --bencher, --github-benchmark, --pop-size, --generations,
      --crossover-rate, --mutation-rate, --elites, --config]
    one value, repeatable: [--ref-var, --new-var, --path, --with, --op, --op-collection, --suite,
      --setup, --stmt, --restore, --param, --mode, --dtype, --device, --gpus, --cpus, --threads, --allow,
      --label, --columns]
    a value or none, which means -: [--json]
  defaults: {--op: 'topk,std,sort,matmul', --mode: fwd, --seed: '0', --max-numel: 32Mi, --threads: '1',
    --max-memory: '80', --cache: warm, --threshold: '5', --alpha: '0.01', --budget: '270', --timeout: '60',
    --min-calls: '460', --iter: '1.5', --pop-size: '20', --generations: '10', --crossover-rate: '0.8',
    --mutation-rate: '0.07', --elites: '1'}
bisect:
  arguments: {}
  flags:
    no value: [-h, --help, --build, --no-build, --isolate, --no-isolate, --cudagraph, --no-cudagraph,
      --gpu-lockdown, --no-gpu-lockdown, --dry-run, --no-dry-run, --quiet, --no-quiet]
    one value: [--good, --bad, --repo, --recipe, --ref-index, --new-index, --python, --from, -k, --keyword,
      --cases, --seed, --max-numel, --num-gpus, --ray, --max-memory, --cache, --threshold, --alpha,
      --budget, --timeout, --min-calls, --warmup, --iter, --out, --resume, --config]
    one value or more, repeatable: [--envs]
    one value, repeatable: [--ref-var, --new-var, --path, --with, --op, --op-collection, --suite,
      --shapes, --model, --setup, --stmt, --restore, --case, --param, --mode, --dtype, --device, --gpus,
      --cpus, --threads, --allow]
    a value or none, which means -: [--json]
  defaults: {--op: 'topk,std,sort,matmul', --mode: fwd, --cases: '24', --seed: '0', --max-numel: 32Mi,
    --threads: '1', --max-memory: '80', --cache: warm, --threshold: '5', --alpha: '0.01', --budget: '270',
    --timeout: '60', --min-calls: '460', --iter: '1.5'}
nightly:
  arguments: {}
  flags:
    no value: [-h, --help, --bisect, --no-bisect, --build, --no-build, --isolate, --no-isolate, --cudagraph,
      --no-cudagraph, --gpu-lockdown, --no-gpu-lockdown, --strict, --no-strict, --check, --no-check,
      --findings, --no-findings, --quiet, --no-quiet]
    one value: [--track, --baseline, --state, --explore, --stale-nights, --keep-nights, --webhook,
      --repo, --recipe, --ref-index, --new-index, --python, -k, --keyword, --cases, --seed, --max-numel,
      --num-gpus, --ray, --max-memory, --cache, --threshold, --alpha, --rtol, --atol, --budget, --timeout,
      --min-calls, --warmup, --iter, --out, --csv, --markdown, --junit, --html, --plot, --pytorch-benchmark,
      --bencher, --github-benchmark, --config]
    one value, repeatable: [--ref-var, --new-var, --path, --with, --op, --op-collection, --suite,
      --shapes, --model, --setup, --stmt, --restore, --param, --mode, --dtype, --device, --gpus, --cpus,
      --threads, --allow, --label, --columns]
    a value or none, which means -: [--json]
  defaults: {--state: $ABTEST_HOME/nightly, --explore: '0.2', --stale-nights: '3', --keep-nights: '14',
    --webhook: $ABTEST_WEBHOOK, --op: 'topk,std,sort,matmul', --mode: fwd, --cases: '24', --seed: '0',
    --max-numel: 32Mi, --threads: '1', --max-memory: '80', --cache: warm, --threshold: '5', --alpha: '0.01',
    --budget: '270', --timeout: '60', --min-calls: '460', --iter: '1.5'}
history:
  arguments:
    1:
      takes: any number of values
      choices: []
  flags:
    no value: [-h, --help]
    one value: [--note, --state, --machine, --csv, --html, --config]
    a value or none, which means -: [--json]
  defaults: {--state: $ABTEST_HOME/nightly}
backends:
  arguments: {}
  flags:
    no value: [-h, --help, --only-new, --no-only-new, --stats, --no-stats, --build, --no-build, --strict,
      --no-strict, --check, --no-check, --quiet, --no-quiet]
    one value, repeatable: [--backend, --register, --name, --skip, --ref-var, --new-var, --path, --with,
      --op, --op-collection, --suite, --model, --setup, --stmt, --restore, --param, --dtype, --device,
      --gpus, --cpus, --threads, --allow]
    one value: [--limit, --max-age, --cache-file, --ref, --new, --pr, --repo, --base, --recipe, --ref-index,
      --new-index, --python, -k, --keyword, --cases, --seed, --max-numel, --num-gpus, --max-memory,
      --cache, --threshold, --alpha, --rtol, --atol, --budget, --timeout, --min-calls, --warmup, --iter,
      --out, --csv, --config]
    a value or none, which means -: [--json]
  defaults: {--op: 'topk,std,sort,matmul', --cases: '3', --seed: '0', --max-numel: 32Mi, --threads: '1',
    --max-memory: '80', --cache: warm, --threshold: '5', --alpha: '0.01', --budget: none, --timeout: '600',
    --min-calls: '460', --iter: '1.5'}
tune:
  arguments: {}
  flags:
    no value: [-h, --help, --log-generations, --no-log-generations, --build, --no-build, --isolate,
      --no-isolate, --cudagraph, --no-cudagraph, --check, --no-check, --quiet, --no-quiet]
    one value: [--pop-size, --generations, --crossover-rate, --mutation-rate, --elites, --restore-number,
      --cache-file, --ref, --repo, --recipe, --ref-index, --python, -k, --keyword, --cases, --seed,
      --max-numel, --num-gpus, --max-memory, --cache, --threshold, --alpha, --rtol, --atol, --budget,
      --timeout, --min-calls, --warmup, --iter, --config]
    one value, repeatable: [--start, --ref-var, --path, --with, --suite, --param, --mode, --dtype,
      --device, --gpus, --cpus, --threads]
    a value or none, which means -: [--json]
  defaults: {--pop-size: '20', --generations: '10', --crossover-rate: '0.8', --mutation-rate: '0.07',
    --elites: '1', --restore-number: '0', --mode: fwd, --cases: '24', --seed: '0', --max-numel: 32Mi,
    --threads: '1', --max-memory: '80', --cache: warm, --threshold: '2', --alpha: '0.01', --budget: none,
    --timeout: '60', --min-calls: '460', --iter: '1.5'}
select:
  arguments:
    1:
      takes: one value
      choices: []
  flags:
    no value: [-h, --help, --verbose, --no-verbose]
    one value: [--min-templates, --max-templates, --time-limit, --config]
    a value or none, which means -: [--json]
  defaults: {--min-templates: '0', --max-templates: '10', --time-limit: '25'}
env:
  arguments:
    1:
      takes: a sub-action
      choices: [create, snapshot, list, diff, lock, remove, prune]
  flags:
    no value: [-h, --help]
  defaults: {}
env create:
  arguments:
    1:
      takes: a value or none
      choices: []
    2:
      takes: a value or none
      choices: []
  flags:
    no value: [-h, --help, --build, --no-build, --dry-run, --no-dry-run]
    one value: [--pr, --ref, --new, --repo, --base, --recipe, --ref-index, --new-index, --python,
      --config]
    one value, repeatable: [--with]
  defaults: {}
env snapshot:
  arguments:
    1:
      takes: one value
      choices: []
    2:
      takes: one value
      choices: []
  flags:
    no value: [-h, --help]
  defaults: {}
env list:
  arguments: {}
  flags:
    no value: [-h, --help]
  defaults: {}
env diff:
  arguments:
    1:
      takes: two values
      choices: []
  flags:
    no value: [-h, --help]
  defaults: {}
env lock:
  arguments:
    1:
      takes: one value
      choices: []
  flags:
    no value: [-h, --help]
    one value: [--out]
  defaults: {}
env remove:
  arguments:
    1:
      takes: one value or more
      choices: []
  flags:
    no value: [-h, --help]
  defaults: {}
env prune:
  arguments: {}
  flags:
    no value: [-h, --help, --all, --dry-run]
    one value: [--days]
  defaults: {--days: '30'}
doctor:
  arguments: {}
  flags:
    no value: [-h, --help]
  defaults: {}
completion:
  arguments:
    1:
      takes: one value
      choices: [bash, zsh, tcsh]
  flags:
    no value: [-h, --help]
  defaults: {}
