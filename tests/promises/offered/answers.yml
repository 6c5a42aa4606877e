# Written by tests/promises/record.py from release 581c8fc. Do not edit.
run:
  exit codes: {compare() finds a regression: 1, a regression: 1, no environment: 2, an unknown flag: 2}
  exports:
    json:
      $: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings, outputs, models,
        environments, differences, machine, rules, paired, started, elapsed_s, timed_share, run_folder,
        test_variance, cases]
      $.labels: [job]
      $.summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $.geomean: [cpu]
      $.geomean.cpu: [delta, ci, p_value]
      $.findings[]: [kind, workload, device, mode, threads, where, delta, ci, case_ids, inside, changed,
        example, example_s, outside, outside_changed, outside_unchanged, confirmed_on, added_s, added_ci,
        reproducer, profile]
      $.findings[].example: [id, workload, setup, stmt, params, tensors, device, threads, restore,
        planted, mutates, requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls,
        skip, variants, stands_for]
      $.findings[].example.params: [n]
      $.findings[].example.check: [code, rtol, atol, slack]
      $.findings[].profile[]: [kind, name, ref_s, new_s]
      $.outputs: [match, differ, unchecked]
      $.environments: [ref, new]
      $.environments.ref: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.ref.imports: [lib]
      $.environments.ref.imports.lib: [location, version]
      $.environments.new: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.new.imports: [lib]
      $.environments.new.imports.lib: [location, version]
      $.differences[]: [what, ref, new]
      $.machine: [cpu, cpu_design, cores, gpus, system]
      $.rules: [threshold, alpha, allow, strict, min_calls]
      $.cases[]: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s, new_s,
        replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
        allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
        gbps, model, weight]
      $.cases[].params: [n]
      $.cases[].clocks: [wall]
      $.cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.cases[].first_call_s: [ref, new]
      $.cases[].peak_bytes: [ref, new]
      $.cases[].tflops: [ref, new]
      $.cases[].gbps: [ref, new]
    csv: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s, ref_s,
      new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, ref_peak_bytes, new_peak_bytes, label_job, n]
    json from Python: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      outputs, models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
      run_folder, test_variance, cases]
    run folder: [results.json, results.csv, report.txt]
  classes met: [Case, CaseResult, Change, Check, Difference, Estimate, Finding, Gain, Reading, Result,
    Rules]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    CaseResult.to_json: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
      new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
      allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
      gbps, model, weight]
    Finding.to_json: [kind, workload, device, mode, threads, where, delta, ci, case_ids, inside, changed,
      example, example_s, outside, outside_changed, outside_unchanged, confirmed_on, added_s, added_ci,
      reproducer, profile]
    Result.to_json: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      outputs, models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
      run_folder, test_variance, cases]
    Result.rows: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s,
      ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, n]
    Result.to_dataframe: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value,
      delta_s, ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error,
      ref_tflops, new_tflops, ref_gbps, new_gbps, n]
cut_short:
  exit codes: {nothing can be measured: 2, a case fails on the new side only: 1, Ctrl-C: 130, the report of an unfinished run: 3}
  exports: {}
  classes met: []
  keys returned: {}
report:
  exit codes: {a regression: 1, an allowed regression: 0, recorded calls: 0, no such run: 2}
  exports:
    json:
      $: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings, outputs, models,
        environments, differences, machine, rules, paired, started, elapsed_s, timed_share, run_folder,
        test_variance, cases]
      $.labels: [job]
      $.summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $.geomean: [cpu]
      $.geomean.cpu: [delta, ci, p_value]
      $.outputs: [match, differ, unchecked]
      $.models[]: [name, device, threads, calls, timed_calls, ref_s, covered, new_s, delta, ci, p_value,
        ops]
      $.models[].ops[]: [op, calls, share, delta, ci, p_value]
      $.environments: [ref, new]
      $.environments.ref: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.ref.imports: [torch]
      $.environments.ref.imports.torch: [location, version]
      $.environments.new: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.new.imports: [torch]
      $.environments.new.imports.torch: [location, version]
      $.differences[]: [what, ref, new]
      $.machine: [cpu, cpu_design, cores, gpus, system]
      $.rules: [threshold, alpha, allow, strict, min_calls]
      $.cases[]: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s, new_s,
        replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
        allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
        gbps, model, weight]
      $.cases[].params: [dtype, shape, args, problem]
      $.cases[].clocks: [wall]
      $.cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.cases[].first_call_s: [ref, new]
      $.cases[].peak_bytes: [ref, new]
      $.cases[].tflops: [ref, new]
    csv: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s, ref_s,
      new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_peak_bytes, new_peak_bytes, model, weight, label_job, dtype, shape, args, problem]
    pytorch-benchmark:
      $[]: [benchmark, model, metric, inputs]
      $[].benchmark: [name, extra_info, mode, dtype]
      $[].benchmark.extra_info: [ref, new, label_job, device, threads]
      $[].model: [name, type, origins, extra_info]
      $[].metric: [name, benchmark_values, extra_info]
      $[].metric.extra_info: [ci_low, ci_high, p_value, verdict]
      $[].model.extra_info: [param_dtype, param_shape, param_args, workload, case_id]
      $[].inputs: [t0, t1]
      $[].inputs.t0: [dtype, extra_info]
      $[].inputs.t0.extra_info: [shape]
      $[].inputs.t1: [dtype, extra_info]
      $[].inputs.t1.extra_info: [shape]
    bencher:
      $: [geometric mean on cpu, total of net on cpu, 'aten.mm float32 256×128 args=T(128×256) [052723f401a0]']
      $.geometric mean on cpu: [time-ratio]
      $.geometric mean on cpu.time-ratio: [value, lower_value, upper_value, labels]
      $.geometric mean on cpu.time-ratio.labels: [job]
      $.total of net on cpu: [time-ratio]
      $.total of net on cpu.time-ratio: [value, lower_value, upper_value, labels]
      $.total of net on cpu.time-ratio.labels: [job]
      $.aten.mm float32 256×128 args=T(128×256) [052723f401a0]: [time-ratio, latency]
      $.aten.mm float32 256×128 args=T(128×256) [052723f401a0].time-ratio: [value, lower_value, upper_value,
        labels]
      $.aten.mm float32 256×128 args=T(128×256) [052723f401a0].time-ratio.labels: [job]
      $.aten.mm float32 256×128 args=T(128×256) [052723f401a0].latency: [value]
    github-benchmark:
      $[]: [name, unit, value, range, extra]
  classes met: []
  keys returned: {}
load:
  exit codes: {format-1: 1, format-2: 1, format-3: 1, format-3-recorded: 0, format-3-variance: 0,
    format-3-hunt: 1, two clocks: 1}
  exports:
    json:
      $[]: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings, outputs,
        models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
        run_folder, test_variance, cases, hunt]
      $[].summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $[].geomean: [cpu]
      $[].geomean.cpu: [delta, ci, p_value]
      $[].findings[]: [kind, workload, device, mode, threads, where, delta, ci, case_ids, inside,
        changed, example, example_s, outside, outside_changed, outside_unchanged, confirmed_on, added_s,
        added_ci, reproducer, profile]
      $[].findings[].example: [id, workload, setup, stmt, params, tensors, device, threads, restore,
        planted, mutates, requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls,
        skip, variants, stands_for]
      $[].outputs: [match, differ, unchecked]
      $[].environments: [ref, new]
      $[].environments.ref: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $[].environments.ref.imports: [lib, torch]
      $[].environments.ref.imports.lib: [location, version]
      $[].environments.new: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $[].environments.new.imports: [lib, torch]
      $[].environments.new.imports.lib: [location, version]
      $[].differences[]: [what, ref, new]
      $[].machine: [cpu, cores, gpus, system, cpu_design]
      $[].rules: [threshold, alpha, allow, strict, min_calls]
      $[].cases[]: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s, new_s,
        replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
        allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
        gbps, model, weight]
      $[].cases[].clocks: [wall, device]
      $[].cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $[].cases[].first_call_s: [ref, new]
      $[].findings[].example.params: [kind]
      $[].findings[].example.check: [code, rtol, atol, slack]
      $[].findings[].profile[]: [kind, name, ref_s, new_s]
      $[].cases[].params: [kind, dtype, shape, args, problem, n]
      $[].cases[].peak_bytes: [ref, new]
      $[].labels: [job]
      $[].models[]: [name, device, threads, calls, timed_calls, ref_s, covered, new_s, delta, ci,
        p_value, ops]
      $[].models[].ops[]: [op, calls, share, delta, ci, p_value]
      $[].environments.ref.imports.torch: [location, version]
      $[].environments.new.imports.torch: [location, version]
      $[].cases[].tflops: [ref, new]
      $[].test_variance: [cpu]
      $[].test_variance.cpu: [cases, false_alarms, inconclusive, replicate_noise, parent_bias, resolves_quickly,
        resolves_at_best, detections, trusted]
      $[].test_variance.cpu.detections[]: [percent, planted, found]
      $[].hunt[]: [case_id, searched, best_by_generation, genome]
      $[].cases[].clocks.device: [verdict, delta, ci, p_value, ref_s, new_s]
      $[].cases[].peak_device_bytes: [ref, new]
    kinds:
      number: ['$[].schema', '$[].exit_code', '$[].summary.improved', '$[].summary.regressed', '$[].summary.unchanged',
        '$[].summary.inconclusive', '$[].summary.failed', '$[].summary.skipped', '$[].geomean.cpu.delta',
        '$[].geomean.cpu.ci[]', '$[].geomean.cpu.p_value', '$[].findings[].threads', '$[].findings[].delta',
        '$[].findings[].ci[]', '$[].findings[].inside', '$[].findings[].changed', '$[].findings[].example.threads',
        '$[].findings[].example.planted', '$[].findings[].example.weight', '$[].findings[].example.model_calls',
        '$[].findings[].example_s[]', '$[].findings[].outside', '$[].findings[].outside_changed',
        '$[].findings[].outside_unchanged', '$[].findings[].confirmed_on', '$[].outputs.match', '$[].outputs.differ',
        '$[].outputs.unchecked', '$[].rules.threshold', '$[].rules.alpha', '$[].elapsed_s', '$[].timed_share',
        '$[].cases[].threads', '$[].cases[].delta', '$[].cases[].ci[]', '$[].cases[].p_value', '$[].cases[].ref_s',
        '$[].cases[].new_s', '$[].cases[].replicates', '$[].cases[].calls', '$[].cases[].clocks.wall.delta',
        '$[].cases[].clocks.wall.ci[]', '$[].cases[].clocks.wall.p_value', '$[].cases[].clocks.wall.ref_s',
        '$[].cases[].clocks.wall.new_s', '$[].cases[].first_call_s.ref', '$[].cases[].first_call_s.new',
        '$[].findings[].example.check.slack', '$[].findings[].profile[].ref_s', '$[].findings[].profile[].new_s',
        '$[].cases[].peak_bytes.ref', '$[].cases[].peak_bytes.new', '$[].cases[].largest_error', '$[].models[].threads',
        '$[].models[].calls', '$[].models[].timed_calls', '$[].models[].ref_s', '$[].models[].covered',
        '$[].models[].new_s', '$[].models[].delta', '$[].models[].ci[]', '$[].models[].p_value', '$[].models[].ops[].calls',
        '$[].models[].ops[].share', '$[].models[].ops[].delta', '$[].models[].ops[].ci[]', '$[].models[].ops[].p_value',
        '$[].rules.min_calls', '$[].cases[].params.shape[]', '$[].cases[].tflops.ref', '$[].cases[].tflops.new',
        '$[].cases[].weight', '$[].test_variance.cpu.cases', '$[].test_variance.cpu.false_alarms',
        '$[].test_variance.cpu.inconclusive', '$[].test_variance.cpu.replicate_noise', '$[].test_variance.cpu.resolves_quickly',
        '$[].test_variance.cpu.resolves_at_best', '$[].test_variance.cpu.detections[].percent', '$[].test_variance.cpu.detections[].planted',
        '$[].test_variance.cpu.detections[].found', '$[].hunt[].searched', '$[].hunt[].best_by_generation[]',
        '$[].hunt[].genome[][]', '$[].cases[].params.n', '$[].cases[].clocks.device.delta', '$[].cases[].clocks.device.ci[]',
        '$[].cases[].clocks.device.p_value', '$[].cases[].clocks.device.ref_s', '$[].cases[].clocks.device.new_s',
        '$[].cases[].peak_device_bytes.ref', '$[].cases[].peak_device_bytes.new']
      text: ['$[].conclusion', '$[].findings[].kind', '$[].findings[].workload', '$[].findings[].device',
        '$[].findings[].mode', '$[].findings[].where', '$[].findings[].case_ids[]', '$[].findings[].example.id',
        '$[].findings[].example.workload', '$[].findings[].example.setup', '$[].findings[].example.stmt',
        '$[].findings[].example.device', '$[].findings[].example.restore', '$[].findings[].example.mode',
        '$[].findings[].example.host', '$[].findings[].example.model', '$[].findings[].example.skip',
        '$[].findings[].example.stands_for', '$[].environments.ref.name', '$[].environments.ref.kind',
        '$[].environments.ref.executable', '$[].environments.ref.prefix', '$[].environments.ref.python',
        '$[].environments.ref.implementation', '$[].environments.ref.imports.lib.location', '$[].environments.ref.imports.lib.version',
        '$[].environments.ref.stamp', '$[].environments.new.name', '$[].environments.new.kind', '$[].environments.new.executable',
        '$[].environments.new.prefix', '$[].environments.new.python', '$[].environments.new.implementation',
        '$[].environments.new.imports.lib.location', '$[].environments.new.imports.lib.version', '$[].environments.new.stamp',
        '$[].differences[].what', '$[].differences[].ref', '$[].differences[].new', '$[].machine.cpu',
        '$[].machine.cores', '$[].machine.system', '$[].started', '$[].run_folder', '$[].cases[].id',
        '$[].cases[].workload', '$[].cases[].device', '$[].cases[].verdict', '$[].cases[].outputs',
        '$[].cases[].outputs_detail', '$[].cases[].clock', '$[].cases[].clocks.wall.verdict', '$[].cases[].reason',
        '$[].cases[].failed_sides[]', '$[].findings[].example.params.kind', '$[].findings[].example.check.code',
        '$[].findings[].reproducer', '$[].findings[].profile[].kind', '$[].findings[].profile[].name',
        '$[].cases[].params.kind', '$[].labels.job', '$[].models[].name', '$[].models[].device', '$[].models[].ops[].op',
        '$[].environments.ref.imports.torch.location', '$[].environments.ref.imports.torch.version',
        '$[].environments.new.imports.torch.location', '$[].environments.new.imports.torch.version',
        '$[].machine.cpu_design', '$[].cases[].params.dtype', '$[].cases[].params.args', '$[].cases[].model',
        '$[].cases[].params.problem', '$[].hunt[].case_id', '$[].warnings[]', '$[].cases[].caveats[]',
        '$[].cases[].clocks.device.verdict', '$[].cases[].cause']
      true or false: ['$[].findings[].example.mutates', '$[].rules.strict', '$[].paired', '$[].cases[].allowed',
        '$[].cases[].memory_grew', '$[].test_variance.cpu.trusted']
  classes met: [Case, CaseResult, Change, Check, Detection, Difference, Estimate, Finding, Gain, Hunted,
    ModelTotal, OpShare, Reading, Result, Rules, TensorSpec, Trust]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    CaseResult.to_json: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
      new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
      allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
      gbps, model, weight]
    Finding.to_json: [kind, workload, device, mode, threads, where, delta, ci, case_ids, inside, changed,
      example, example_s, outside, outside_changed, outside_unchanged, confirmed_on, added_s, added_ci,
      reproducer, profile]
    Result.to_json: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      outputs, models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
      run_folder, test_variance, cases, hunt]
    Result.rows: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s,
      ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_peak_bytes,
      new_peak_bytes, kind, label_job, ref_tflops, new_tflops, model, weight, dtype, shape, args,
      problem, n, clock, cause, wall_delta, wall_ref_s, wall_new_s, device_delta, device_ref_s, device_new_s,
      ref_peak_device_bytes, new_peak_device_bytes]
    Result.to_dataframe: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value,
      delta_s, ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error,
      ref_peak_bytes, new_peak_bytes, kind, label_job, ref_tflops, new_tflops, model, weight, dtype,
      shape, args, problem, n, clock, cause, wall_delta, wall_ref_s, wall_new_s, device_delta, device_ref_s,
      device_new_s, ref_peak_device_bytes, new_peak_device_bytes]
    ModelTotal.to_json: [name, device, threads, calls, timed_calls, ref_s, covered, new_s, delta,
      ci, p_value, ops]
hunt:
  exit codes: {a regression: 1}
  exports:
    json:
      $: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings, hunt, outputs,
        models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
        run_folder, test_variance, cases]
      $.summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $.geomean: [cpu]
      $.geomean.cpu: [delta, ci, p_value]
      $.hunt[]: [case_id, searched, best_by_generation, genome]
      $.outputs: [match, differ, unchecked]
      $.environments: [ref, new]
      $.environments.ref: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.ref.imports: [lib]
      $.environments.ref.imports.lib: [location, version]
      $.environments.new: [name, kind, executable, prefix, commit, python, implementation, imports,
        build, packages, conda_packages, variables, stamp]
      $.environments.new.imports: [lib]
      $.environments.new.imports.lib: [location, version]
      $.differences[]: [what, ref, new]
      $.machine: [cpu, cpu_design, cores, gpus, system]
      $.rules: [threshold, alpha, allow, strict, min_calls]
      $.cases[]: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s, new_s,
        replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
        allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
        gbps, model, weight]
      $.cases[].params: [n]
      $.cases[].clocks: [wall]
      $.cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.cases[].first_call_s: [ref, new]
      $.cases[].tflops: [ref, new]
      $.cases[].gbps: [ref, new]
    csv: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s, ref_s,
      new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, n]
    json from Python: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      hunt, outputs, models, environments, differences, machine, rules, paired, started, elapsed_s,
      timed_share, run_folder, test_variance, cases]
  classes met: [Case, CaseResult, Change, Check, Difference, Estimate, Hunted, Reading, Result, Rules]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    CaseResult.to_json: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
      new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
      allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
      gbps, model, weight]
    Result.to_json: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      hunt, outputs, models, environments, differences, machine, rules, paired, started, elapsed_s,
      timed_share, run_folder, test_variance, cases]
    Result.rows: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s,
      ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, n]
    Result.to_dataframe: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value,
      delta_s, ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error,
      ref_tflops, new_tflops, ref_gbps, new_gbps, n]
bisect:
  exit codes: {a culprit: 1, nothing to bisect: 2}
  exports:
    json:
      $: [schema, exit_code, culprits, unclear, skipped, versions, comparisons, folder]
      $.culprits[]: [commit, delta, ci, subject, parent, range, gradual, cases]
      $.culprits[].cases[]: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
        new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
        allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
        gbps, model, weight]
      $.culprits[].cases[].params: [n]
      $.culprits[].cases[].clocks: [wall]
      $.culprits[].cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.culprits[].cases[].first_call_s: [ref, new]
      $.culprits[].cases[].tflops: [ref, new]
      $.culprits[].cases[].gbps: [ref, new]
      $.skipped[]: [commit, reason]
    json from Python: [schema, exit_code, culprits, unclear, skipped, versions, comparisons, folder]
  classes met: [Bisected, Case, CaseResult, Change, Culprit, Estimate, Reading]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    CaseResult.to_json: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
      new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
      allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
      gbps, model, weight]
    Bisected.to_json: [schema, exit_code, culprits, unclear, skipped, versions, comparisons, folder]
nightly:
  exit codes: {a new regression: 1, nothing new: 0, nothing new for too long: 3, 'history finds the state through [nightly]': 0}
  exports:
    json:
      $: [schema, exit_code, night, version, baseline, alerts, open, warnings, undelivered, comparisons]
      $.alerts[]: [kind, text, regression]
      $.open[]: [number, workload, device, trouble, good, bad, machine, opened, night, status, latest_delta,
        detail, culprits, note, fixed_on, delta, case_ids]
      $.comparisons: [previous, baseline]
      $.comparisons.previous: [schema, exit_code, conclusion, labels, summary, geomean, warnings,
        findings, outputs, models, environments, differences, machine, rules, paired, started, elapsed_s,
        timed_share, run_folder, test_variance, cases]
      $.comparisons.previous.summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $.comparisons.previous.geomean: [cpu]
      $.comparisons.previous.geomean.cpu: [delta, ci, p_value]
      $.comparisons.previous.outputs: [match, differ, unchecked]
      $.comparisons.previous.environments: [ref, new]
      $.comparisons.previous.environments.ref: [name, kind, executable, prefix, commit, python, implementation,
        imports, build, packages, conda_packages, variables, stamp]
      $.comparisons.previous.environments.ref.imports: [lib]
      $.comparisons.previous.environments.ref.imports.lib: [location, version]
      $.comparisons.previous.environments.new: [name, kind, executable, prefix, commit, python, implementation,
        imports, build, packages, conda_packages, variables, stamp]
      $.comparisons.previous.environments.new.imports: [lib]
      $.comparisons.previous.environments.new.imports.lib: [location, version]
      $.comparisons.previous.differences[]: [what, ref, new]
      $.comparisons.previous.machine: [cpu, cpu_design, cores, gpus, system]
      $.comparisons.previous.rules: [threshold, alpha, allow, strict, min_calls]
      $.comparisons.previous.cases[]: [id, workload, params, device, threads, verdict, delta, ci,
        p_value, ref_s, new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats,
        reason, failed_sides, allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes,
        memory_grew, tflops, gbps, model, weight]
      $.comparisons.previous.cases[].params: [n]
      $.comparisons.previous.cases[].clocks: [wall]
      $.comparisons.previous.cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.comparisons.previous.cases[].first_call_s: [ref, new]
      $.comparisons.previous.cases[].tflops: [ref, new]
      $.comparisons.previous.cases[].gbps: [ref, new]
      $.comparisons.baseline: [schema, exit_code, conclusion, labels, summary, geomean, warnings,
        findings, outputs, models, environments, differences, machine, rules, paired, started, elapsed_s,
        timed_share, run_folder, test_variance, cases]
      $.comparisons.baseline.summary: [improved, regressed, unchanged, inconclusive, failed, skipped]
      $.comparisons.baseline.geomean: [cpu]
      $.comparisons.baseline.geomean.cpu: [delta, ci, p_value]
      $.comparisons.baseline.outputs: [match, differ, unchecked]
      $.comparisons.baseline.environments: [ref, new]
      $.comparisons.baseline.environments.ref: [name, kind, executable, prefix, commit, python, implementation,
        imports, build, packages, conda_packages, variables, stamp]
      $.comparisons.baseline.environments.ref.imports: [lib]
      $.comparisons.baseline.environments.ref.imports.lib: [location, version]
      $.comparisons.baseline.environments.new: [name, kind, executable, prefix, commit, python, implementation,
        imports, build, packages, conda_packages, variables, stamp]
      $.comparisons.baseline.environments.new.imports: [lib]
      $.comparisons.baseline.environments.new.imports.lib: [location, version]
      $.comparisons.baseline.differences[]: [what, ref, new]
      $.comparisons.baseline.machine: [cpu, cpu_design, cores, gpus, system]
      $.comparisons.baseline.rules: [threshold, alpha, allow, strict, min_calls]
      $.comparisons.baseline.cases[]: [id, workload, params, device, threads, verdict, delta, ci,
        p_value, ref_s, new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats,
        reason, failed_sides, allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes,
        memory_grew, tflops, gbps, model, weight]
      $.comparisons.baseline.cases[].params: [n]
      $.comparisons.baseline.cases[].clocks: [wall]
      $.comparisons.baseline.cases[].clocks.wall: [verdict, delta, ci, p_value, ref_s, new_s]
      $.comparisons.baseline.cases[].first_call_s: [ref, new]
      $.comparisons.baseline.cases[].tflops: [ref, new]
      $.comparisons.baseline.cases[].gbps: [ref, new]
    csv: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s, ref_s,
      new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, n]
    json from Python: [schema, exit_code, night, version, baseline, alerts, open, warnings, undelivered,
      comparisons]
  classes met: [Alert, Case, CaseResult, Change, Check, Difference, Estimate, Night, Reading, Regression,
    Result, Rules, State, Suspect, Version]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    Regression.to_json: [number, workload, device, trouble, good, bad, cases, deltas, machine, opened,
      night, status, latest_delta, detail, culprits, note, fixed_on]
    Regression.summary: [number, workload, device, trouble, good, bad, machine, opened, night, status,
      latest_delta, detail, culprits, note, fixed_on, delta, case_ids]
    State.to_json: [key, nights, baseline, configured_baseline, previous, idle_nights, troubles_told,
      regressions, suspects, outbox, project, anchors]
    CaseResult.to_json: [id, workload, params, device, threads, verdict, delta, ci, p_value, ref_s,
      new_s, replicates, calls, outputs, outputs_detail, largest_error, caveats, reason, failed_sides,
      allowed, clock, cause, clocks, first_call_s, peak_device_bytes, peak_bytes, memory_grew, tflops,
      gbps, model, weight]
    Result.to_json: [schema, exit_code, conclusion, labels, summary, geomean, warnings, findings,
      outputs, models, environments, differences, machine, rules, paired, started, elapsed_s, timed_share,
      run_folder, test_variance, cases]
    Result.rows: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value, delta_s,
      ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error, ref_tflops,
      new_tflops, ref_gbps, new_gbps, n]
    Result.to_dataframe: [id, workload, device, threads, verdict, delta, ci_low, ci_high, p_value,
      delta_s, ref_s, new_s, replicates, calls, outputs, reason, caveats, outputs_detail, largest_error,
      ref_tflops, new_tflops, ref_gbps, new_gbps, n]
    Night.to_json: [schema, exit_code, night, version, baseline, alerts, open, warnings, undelivered,
      comparisons]
history:
  exit codes: {open regressions: 0, accept: 0, accept what is not open: 2, rebaseline: 0}
  exports:
    json:
      $: [schema, baseline, machines, other_machines, nights, regressions, trends]
      $.nights[]: [night, version, title, time, baseline, machine]
      $.regressions[]: [number, workload, device, trouble, good, bad, machine, opened, night, status,
        latest_delta, detail, culprits, note, fixed_on, delta, case_ids]
      $.trends[]: [workload, device, nights, levels, change_points]
      $.trends[].change_points[]: [night, version, delta]
    csv: [night, time, version, baseline, machine, workload, device, cases, level, error, change_point]
    kinds:
      number: [$.schema, '$.nights[].night', '$.regressions[].number', '$.regressions[].night', '$.regressions[].latest_delta',
        '$.regressions[].fixed_on', '$.regressions[].delta', '$.trends[].nights[]', '$.trends[].levels[]',
        '$.trends[].change_points[].night', '$.trends[].change_points[].delta']
      text: [$.baseline, '$.machines[]', '$.nights[].version', '$.nights[].title', '$.nights[].time',
        '$.nights[].baseline', '$.nights[].machine', '$.regressions[].workload', '$.regressions[].device',
        '$.regressions[].trouble', '$.regressions[].good', '$.regressions[].bad', '$.regressions[].machine',
        '$.regressions[].opened', '$.regressions[].status', '$.regressions[].detail', '$.regressions[].culprits',
        '$.regressions[].note', '$.regressions[].case_ids[]', '$.trends[].workload', '$.trends[].device',
        '$.trends[].change_points[].version']
    json from Python: [schema, baseline, machines, other_machines, nights, regressions, trends]
    columns by case: [night, time, version, baseline, machine, id, workload, device, parameters, step,
      step_error, drift, drift_error]
  classes met: [Case, ChangePoint, Check, History, Moment, Regression, Trend, Version]
  keys returned:
    Case.to_json: [workload, setup, stmt, params, tensors, device, threads, restore, planted, mutates,
      requires, threshold, flops, bytes, check, mode, host, model, weight, model_calls, skip, variants,
      stands_for]
    Regression.to_json: [number, workload, device, trouble, good, bad, cases, deltas, machine, opened,
      night, status, latest_delta, detail, culprits, note, fixed_on]
    Regression.summary: [number, workload, device, trouble, good, bad, machine, opened, night, status,
      latest_delta, detail, culprits, note, fixed_on, delta, case_ids]
    History.case_columns: [night, time, version, baseline, machine, id, workload, device, parameters,
      step, step_error, drift, drift_error]
    History.rows: [night, time, version, baseline, machine, workload, device, cases, level, error,
      change_point]
    History.to_dataframe: [night, time, version, baseline, machine, workload, device, cases, level,
      error, change_point]
    History.to_json: [schema, baseline, machines, other_machines, nights, regressions, trends]
backends:
  exit codes: {the cache's sums: 0, no model: 2}
  exports:
    json:
      $: [schema, exit_code, warnings, speedups, comparison]
      $.speedups[]: [key, model, parameters, backend, device, threads, environment, environment_name,
        hardware, measured_at, status, reason, speedup, ci, eager_s, seconds, compile_s, outputs,
        caveats, cached]
    csv: [key, model, parameters, backend, device, threads, environment, environment_name, hardware,
      measured_at, status, reason, speedup, eager_s, seconds, compile_s, outputs, caveats, cached,
      ci_low, ci_high]
    kinds:
      number: [$.schema, $.exit_code, '$.speedups[].threads', '$.speedups[].measured_at', '$.speedups[].speedup',
        '$.speedups[].ci[]', '$.speedups[].eager_s', '$.speedups[].seconds', '$.speedups[].compile_s']
      text: ['$.speedups[].key', '$.speedups[].model', '$.speedups[].parameters', '$.speedups[].backend',
        '$.speedups[].device', '$.speedups[].environment', '$.speedups[].environment_name', '$.speedups[].hardware',
        '$.speedups[].status', '$.speedups[].outputs', '$.speedups[].reason']
      true or false: ['$.speedups[].cached']
    json from Python: [schema, exit_code, warnings, speedups, comparison]
  classes met: [Speedup, Speedups]
  keys returned:
    Speedups.rows: [key, model, parameters, backend, device, threads, environment, environment_name,
      hardware, measured_at, status, reason, speedup, eager_s, seconds, compile_s, outputs, caveats,
      cached, ci_low, ci_high]
    Speedups.to_dataframe: [key, model, parameters, backend, device, threads, environment, environment_name,
      hardware, measured_at, status, reason, speedup, eager_s, seconds, compile_s, outputs, caveats,
      cached, ci_low, ci_high]
    Speedups.to_json: [schema, exit_code, warnings, speedups, comparison]
tune:
  exit codes: {tune() cannot tune one workload: 3, nothing can be tuned: 2}
  exports:
    json:
      $: [schema, exit_code, warnings, tunings, untuned]
      $.untuned[]: [key, workload, mode, device, threads, params, environment, environment_name, hardware,
        measured_at, defaults, best, default_s, delta, ci, verdict, candidates, trials, losses, problem,
        caveats]
      $.untuned[].params: [n]
      $.untuned[].defaults: [way]
      $.untuned[].best: [way]
    json from Python:
      $: [schema, exit_code, warnings, tunings, untuned]
      $.tunings[]: [key, workload, mode, device, threads, params, environment, environment_name, hardware,
        measured_at, defaults, best, default_s, delta, ci, verdict, candidates, trials, losses, problem,
        caveats]
      $.tunings[].params: [n]
      $.tunings[].defaults: [way]
      $.tunings[].best: [way]
      $.tunings[].candidates[]: [options, seconds]
      $.tunings[].candidates[].options: [way]
      $.tunings[].losses[]: [options, kind, reason]
      $.tunings[].losses[].options: [way]
      $.untuned[]: [key, workload, mode, device, threads, params, environment, environment_name, hardware,
        measured_at, defaults, best, default_s, delta, ci, verdict, candidates, trials, losses, problem,
        caveats]
      $.untuned[].params: [n]
      $.untuned[].defaults: [way]
      $.untuned[].best: [way]
    best options:
    - {way: quick}
    select's json:
      $: [schema, exit_code, unit, shape_count, template_count, knee, notes, solutions]
      $.solutions[]: [n, total_time, templates, status, optimal, gap, lower_bound, workloads]
      $.solutions[].templates[]: [way]
  classes met: [Tuned, Tuning]
  keys returned:
    Tuned.to_json: [schema, exit_code, warnings, tunings, untuned]
select:
  exit codes: {a choice: 0, too few templates to run every shape: 3}
  exports:
    json:
      $: [schema, exit_code, unit, shape_count, template_count, knee, notes, solutions]
      $.solutions[]: [n, total_time, templates, status, optimal, gap, lower_bound, choices]
      $.solutions[].templates[]: [BLOCK_M, BLOCK_N, BLOCK_K, num_stages, num_warps]
      $.solutions[].choices[]: [shape, count, time, template]
    kinds:
      number: [$.schema, $.exit_code, $.shape_count, $.template_count, $.knee, '$.solutions[].n',
        '$.solutions[].total_time', '$.solutions[].templates[].BLOCK_M', '$.solutions[].templates[].BLOCK_N',
        '$.solutions[].templates[].BLOCK_K', '$.solutions[].templates[].num_stages', '$.solutions[].templates[].num_warps',
        '$.solutions[].gap', '$.solutions[].lower_bound', '$.solutions[].choices[].count', '$.solutions[].choices[].time',
        '$.solutions[].choices[].template']
      text: [$.unit, '$.notes[]', '$.solutions[].status', '$.solutions[].choices[].shape']
      true or false: ['$.solutions[].optimal']
    json from Python: [schema, exit_code, unit, shape_count, template_count, knee, notes, solutions]
  classes met: [Selected, Shape, Solution, Template, TemplateLog]
  keys returned:
    Selected.to_json: [schema, exit_code, unit, shape_count, template_count, knee, notes, solutions]
others:
  exit codes: {list: 0, doctor: 0, completion: 0, env diff: 0, an unknown command: 2}
  exports:
    list's json:
      $[]: [name, collection, stmt, modes, params]
      $[].params: [dtype, shape, numel, steps, layout, dim, values]
    kinds:
      text: ['$[].name', '$[].collection', '$[].stmt', '$[].modes[]', '$[].params.dtype', '$[].params.shape',
        '$[].params.numel', '$[].params.steps', '$[].params.layout', '$[].params.dim', '$[].params.values']
  classes met: []
  keys returned: {}
