# Written by tests/promises/record.py from release 581c8fc. Do not edit.
asv:
  discover: [root, only]
  host: [root, module, path, chosen, serve]
aten:
  logged: [name, '*args', '**kwargs']
  traced: [name, device, '*values']
backends:
  prepare: [names, stmt, backend, registered]
backward:
  track: ['*inputs']
  Backward: [tracked, result]
  Backward.__call__: [self, result=None]
found:
  label: [value]
  libraries: [module, suite_folder]
model:
  build: [module, factory, device, inference]
  resolve: [module, name]
  load_exported: [path, device]
  load_subgraph: [folder, device, inference]
nested:
  parts_of: [value, objects=True]
  tensors_in: [value, objects=True, path=()]
  mapped: [value, change, objects=True, depth=0]
  with_parts: [value, parts]
once:
  scratch_folder: []
  made_once: [key, make, for_both_sides]
onnx_runtime:
  onnx_runtime: [statement]
pytest_benchmark:
  discover: [root, only]
  host: [file, mode, test, serve]
seeds:
  reseed: []
statement:
  Statement: [names, stmt]
  Statement.as_result: [self, outputs, for_a_check]
  Statement.forget_copies: [self]
  Statement.put_inputs_back: [self]
  Statement.release_constant_buffers: [self]
  Statement.unmoved: [self, run, within]
