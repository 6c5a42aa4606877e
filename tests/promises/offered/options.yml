# Written by tests/promises/record.py from release 581c8fc. Do not edit.
ref: ./ref
new: ./new
pr: 12
test_variance: false
ref_var: {A: '1'}
new_var: {A: '1'}
path: [some-path]
repo: ./repository
base: some-base
recipe: default
with_: [some-with_]
ref_index: ./wheels
new_index: ./wheels
python: '3.11'
build: true
op: [sort]
op_collection: [ci]
suite: [some-suite]
shapes: [some-shapes]
model: ['models:net']
setup: x = 1
stmt: x + 1
restore: x = 1
from_: some-from_
case: [some-case]
keyword: some-keyword
param: {n: 1}
mode: [fwd]
cases: 2
seed: 2
dtype: [float32]
max_numel: 2
device: [cpu]
num_gpus: 2
gpus: [0]
cpus: [0]
threads: [1]
ray: ADDRESS
isolate: true
max_memory: 2
cache: warm
cudagraph: true
gpu_lockdown: false
threshold: 40.0
alpha: 0.05
allow: [some-allow]
strict: true
check: true
rtol: 0.5
atol: 0.5
budget: 30.0
timeout: 30.0
min_calls: 2
warmup: 2
iter: 2
findings: true
plant: [50]
out: some-out
resume: some-resume
dry_run: false
pop_size: 2
generations: 2
crossover_rate: 0.5
mutation_rate: 0.5
elites: 1
good: some-good
bad: some-bad
envs: [some-envs]
track: git:main
baseline: ./ref
state: some-state
explore: 0.5
stale_nights: 2
keep_nights: 2
bisect: true
webhook: http://ADDRESS/alerts
machine: all
backend: [some-backend]
register: {mine: 'models:backend'}
name: [some-name]
skip: [some-skip]
limit: 2
only_new: true
max_age: 0.5
stats: true
start:
- {n: 1}
restore_number: 2
log_generations: true
cache_file: some-cache_file
min_templates: 1
max_templates: 2
time_limit: 30.0
verbose: true
json: some-json
csv: some-csv
markdown: some-markdown
junit: some-junit
html: some-html
plot: plot.svg
pytorch_benchmark: some-pytorch_benchmark
bencher: some-bencher
github_benchmark: some-github_benchmark
label: {A: '1'}
columns: [tflops, gbps, memory]
quiet: true
