"""The numbers that the method is tuned by, each with its reason. docs/method.md explains it.

Those of the verdict itself are in stats/constants.py, since the maths imports nothing else.
"""

import math

# ---- Quick turns: blocks ----

# Beside busy neighbours 3 ms was 1.4 times as noisy, and 0.75 ms cost more than it gained.
BLOCK_S = 0.0015
# For each side of a replicate. One process's blocks share its luck, so more of them add little.
SIDE_S = 0.015
# A busy neighbour comes and goes within milliseconds, and closer turns cancel more of it.
CLOSE_BLOCK_S = 0.001
# On a GPU the larger noise is between processes, so more replicates help more than longer ones.
GPU_SIDE_S = 0.008
# A pool is woken for each turn, by calls that are not timed, so its turns are longer.
POOL_BLOCK_S = 0.005
# The fewest of which the trimmed mean drops one at each end.
FEWEST_BLOCKS = 4
# Each turn has a cost, so beyond this many the blocks grow longer instead.
MOST_BLOCKS = 64
# Such a call nearly fills SIDE_S by itself.
TWO_BLOCKS_FROM_S = 0.012
# With equal loop counts, a side that is quicker than this would get too short a block.
SAME_LOOPS_WITHIN = 2.0
# A call that reads as no time at all must not get an endless block.
MOST_LOOPS = 10**6
# The device clock hardly varies within a process.
DEVICE_BLOCKS = 1
# Blocks that leave a replicate with this standard error are worth more, closer turns.
NOISY_ERROR = 0.04
# More turns average more of that noise out.
SIDE_FACTOR_IF_NOISY = 1.5
# A pool's blocks are longer, and a replicate still needs several.
SIDE_FACTOR_FOR_POOLS = 2

# ---- Quick turns: longer replicates ----

# Blocks that leave a replicate with this standard error add little to its process's own luck.
PRECISE_ERROR = 0.01
# That luck, until a case's own replicates tell it.
USUAL_PROCESS_LUCK = 0.015
# An error below this share of a change does not hold its verdict up.
NEEDLESS_SHARE_OF_CHANGE = 0.05
# Once the blocks take this many times the setup, a new process is nearly as cheap, and says more.
TIMED_FOR_EACH_SETUP = 3
# A smaller step would not be worth asking the workers again.
LEAST_LENGTHENING = 1.3

# ---- Quick turns: a visit ----

# A call this long is its own warm-up, and another would be a large part of the visit.
LONG_CALL_S = 0.006
# Long enough to size a block by, and short beside one.
WARM_UP_PROBE_S = 0.0005
# Calls that never stop getting faster must be timed all the same.
WARM_UP_ROUNDS = 8
# Probes are noisy, so a smaller gain between two is no sign that calls are still warming up.
SETTLED_WITHIN = 1.4
# A stall in the few calls of a warm-up must not pass for the usual time.
MOST_GROWTH_IN_WARM_UP = 1.5
# A long call whose first was within this factor of the rest has shown that it needs no warm-up.
FIRST_CALL_TYPICAL_WITHIN = 1.25
# Unless it is sliced, the sides must also be this alike in that, or the gap would read as a change.
FIRST_CALLS_ALIKE_WITHIN = 0.03
# A disturbance that outlasts these gets a caveat, rather than the budget.
RETAKES = 2
# Longer visits go block by block, so that --timeout is for one block.
BRIEF_VISIT_S = 0.2

# ---- Quick turns: long calls, in slices ----

# A shorter call is hardly longer than a slice, so turns cancel as much of the noise.
SLICED_FROM_S = 0.004
# Sides that are further apart would run alone for much of a block, and turns settle them soon.
SLICED_WITHIN = 1.5
# The side that goes first is a slice ahead, so a block needs several.
SLICED_BLOCK_S = 0.01
# Such a call holds so many slices that a second one would cancel no more noise.
ONE_SLICED_BLOCK_FROM_S = 0.25
# An early pair of calls whose ratio is further from the next pair's may hold one side's warm-up.
WARM_PAIRS_WITHIN = 0.02
# Once this many processes have all shown that, a case's first calls are timed with no second look.
PROCESSES_TO_TRUST_FIRST_CALLS = 2
# A finer threshold asks for more, since what is left of a warm-up then goes into every replicate.
WARM_PAIRS_WITHIN_THRESHOLDS = 0.4
# Code that times a few of its own steps reads the clock less often than this in a call.
CLOCK_READS_OF_A_BUSY_WAIT = 12
# A block that takes this many times its own length has hung, or a neighbour has the core.
PATIENCE_FOR_SLICES = 20

# ---- Stalls ----

# A stall on one call in a hundred shows in this many calls 99 times in 100.
CALLS_TO_EXCLUDE_STALLS = 460
# The promise is for calls up to 250 µs, and a noisy reading must not void it.
STALLS_WATCHED_BELOW_S = 300e-6
# Totals are noisier than typical times, so they count only once the two ratios are this far apart.
STALL_GAP = 0.1
# Or this share of a large change. Such a change is checked by a plain loop's totals anyway.
STALL_GAP_IN_CHANGES = 0.2
# For each side of a replicate that is judged by totals, which must hold several stalls.
TOTALS_SIDE_S = 0.15

# ---- Bias, and the shares of alpha ----

# Forks share their parent's addresses, and so its luck. This is the usual size of that.
PARENT_BIAS = 0.007
# The luck weighs more on brief calls, for 2% in all.
EXTRA_BIAS_OF_BRIEF_CALLS = 0.013
# Calls up to this long have all of the extra bias.
BRIEF_CALL_S = 10e-6
# Calls from this long have none of it.
SHORT_CALL_S = 50e-6
# The kernel shares a busy core otherwise with a process that has threads. Where another program
# took half of the time, equal work read up to 9% apart.
BIAS_FOR_EACH_SHARE_LOST = 0.3
# The wall clock has three ways to a verdict, which share its part of alpha. Quick turns begin
# "again" after stalls, and after slices are given up.
ALPHA_SHARES = {"device": 1.0, "wall": 0.75, "again": 0.125, "plain": 0.125}

# ---- Metrics ----

# Of a case's alpha, once any of its metrics is tested. They are steadier than time, or change more.
METRICS_ALPHA_SHARE = 0.125
# What is assumed of the spread between process pairs and between parents. These are time's own
# figures at its usual threshold, so a metric needs as many replicates as time does.
METRIC_NOISE_IN_THRESHOLDS = 0.4
METRIC_BIAS_IN_THRESHOLDS = 0.14
# One reading is noisy, so a metric is looked into well before it seems to pass its threshold.
STANDS_OUT_FROM_THRESHOLDS = 0.5
# One probe is as noisy as the watch was.
PROBES_TO_OVERRULE_A_WATCH = 2
# After this many, a metric is so near its threshold that more would hardly settle it.
MOST_PROBES = 12
# One fault may be a neighbour's, which took the memory.
FAULTS_TO_FAIL_A_METRIC = 2
# The worker's own bookkeeping keeps about this much over a watch.
WATCH_SLACK_BYTES = 1024
# A cache that is still filling after this long reads as a leak. A run of many cases has less time.
LEAK_PROBE_S = 5.0
LEAK_PROBE_IN_CROWD_S = 1.0
# A slower side gets up to this many times as long, to make the calls that filled the other's cache.
LONGER_TO_CATCH_UP = 8
# Enough for the rate of a leak that is known to go on.
LATER_LEAK_PROBE_S = 0.3
# A second call may still fill a cache, and the median of three passes over it.
CALLS_WEIGHED = 3
# A second call may still be slow, and the quicker of two passes over it.
STEADY_CALLS = 2
# A long call's first run may differ from its later ones by this share of a call, through noise.
FIRST_CALL_FLOOR_IN_CALLS = 1.0
# Beside a first call this long, a new interpreter costs little, and needs no other parents.
FRESH_FOR_FIRST_CALLS_FROM_S = 1.0

# ---- The schedule ----

# The default budget grows with the run, since each case needs its own replicates.
DEFAULT_BUDGET_S_A_CASE = 2.7
# A smaller run gets the budget of this many, since starting the parents costs it as much.
FEWEST_CASES_BUDGETED = 100
# After this many, a case is so near its threshold that more would hardly settle it.
MOST_REPLICATES = 32
# That limit is for this threshold. A finer one takes more replicates to settle.
USUAL_THRESHOLD = 0.05
# But a very fine one must not keep every case open until the budget ends.
MOST_PATIENCE_FOR_FINE_THRESHOLDS = 3.0
# To give up on what looks like a slowdown, with budget to spare, would be a miss. A speed-up
# gets as many once its whole interval is past the threshold.
PATIENCE_FOR_SLOWDOWNS = 3
# A user who gives a budget means it to be spent on the open cases.
PATIENCE_WITH_OWN_BUDGET = 4
# Cases share a pair of workers for this long, so that forking costs little in comparison.
BATCH_S = 1.5
# Where forks are slow, a batch lasts as long as this many of them.
BATCH_PER_FORK = 25
# Every lane waits while a batch is filled, so the search for cases that fit is cut short.
LOOK_AHEAD = 500
# A case that has too few replicates for any verdict counts its time as this many times less.
HEAD_START = 4
# Likewise for one that has had no visit, and so may be the run's worst regression.
HEAD_START_IF_UNSEEN = 8
# For one that may be a regression, which is what a run that is cut short should hold.
HEAD_START_IF_SLOWER = 4
# For one that seems 1.2 times slower, since its reader will act on it.
HEAD_START_IF_LARGE = 8
# For one that seems to have doubled or halved, and has no verdict yet.
HEAD_START_IF_HUGE = 32
# A case that reaches the changed code may take this long before the others have their turn.
LEAD_IF_EXPECTED_S = 10.0
# Fewer replicates say too little of how many more a case will need, to put it last for that.
FORESEEN_FROM_REPLICATES = 4
# They read its memory and check a later result, and later visits do without them.
EXTRA_CALLS_OF_FIRST_VISIT = 2
# One often suffices, and a few cases need many.
USUAL_PLAIN_REPLICATES = 1.5
# The least peak counts, and a first one may include a workspace that a library then keeps.
WEIGHED_REPLICATES = 2
# Quick replicates are cheaper, so they get this many chances to settle a case first.
QUICK_BEFORE_PLAIN = 8
# With no more open cases than this, few would share the cost of a new parent.
FEW_OPEN = 8
# A parent that takes as long as this many replicates to start is worth more forks first.
DEAR_START_IN_REPLICATES = 20
# Of each parent. Forks cannot average its luck out, so after these a new one is started anyway.
FORKS_BEFORE_DEAR_START = 5
# While other cases have work to do, visits take this many times as long as further parents do.
WORK_FOR_EACH_START = 5
# An idle lane starts parents early, so that the others need not wait for their imports.
PARENTS_AHEAD = 2
# An operator's outputs and scratch space, in units of its inputs.
WORKING_COPIES = 4

# ---- Signs that call for plain loops ----

# Counts hardly vary, so a case's first few replicates say all that they can.
REPLICATES_READ_FOR_SIGNS = 3
# What a fault is taken to cost, to weigh a count against a call's time.
PAGE_FAULT_S = 2.5e-6
# The most that one young collection leads to, once its survivors meet the full ones.
COLLECTION_S = 3e-4
# glibc never hands less back to the kernel.
LEAST_RETURNED_BYTES = 2**17
# From this size it does so even in quick workers.
ALWAYS_RETURNED_BYTES = 2**25
# A hidden cost below this share would hardly change what the case reads.
ALIKE_WITHIN = 0.1
# The cost of faults is a guess, so they must take a change this far below the threshold.
WATERED_DOWN_MARGIN = 1.25
# Threads that take less of a call's time are idle, and lose nothing by being stopped.
BACKGROUND_SHARE = 0.02
# The machine drifts too, so it takes this much to blame the statement.
CLEAR_DRIFT = math.log(1.5)
# With fewer, the early and the late blocks are too few to have a typical one.
FEWEST_BLOCKS_FOR_DRIFT = 8
# A plain replicate costs ten quick ones, and this many quick ones settle most cases that scatter.
SCATTER_FROM_REPLICATES = 20
# Between the quartiles of a case's replicates. A shared machine's noise leaves them 3 to 7% apart.
WIDE_SCATTER = math.log(1.15)
# In a replicate's own standard errors. Where blocks scatter as much, the machine is to blame.
WIDE_SCATTER_IN_ERRORS = 4

# ---- Plain loops: who gets one, and how long ----

# A run of up to this many has the time to give each case a stretch.
FEW_CASES = 32
# For each side. Only a long stretch shows a cost that comes rarely or late.
LONGEST_STRETCH_S = 2.0
# A shorter one would see little that the quick turns have not.
SHORTEST_STRETCH_S = 0.1
# Once the first has shown no drift, rare stall or growth, later ones need not be as long.
LATER_STRETCH_S = 0.4
# Plain replicates that lie this far apart need more processes, and longer ones would add nothing.
LUCK_BETWEEN_PROCESSES = math.log(1.5)
# So do those whose spread is this many times their own standard error.
LUCK_IN_ERRORS = 2
# For each lane and side, so that stretches leave a small run quick.
SPARE_FOR_STRETCHES_S = 12.0
# A budget must hold the six long replicates that it takes to overrule the quick ones.
STRETCHES_IN_BUDGET = 16
# Page faults are counted exactly, so it takes few calls to see them.
FAULT_COUNT_S = 0.015
# For each lane. A new interpreter is truer than a fork, but pays for the imports each time.
SPARE_FOR_IMPORTS_S = 8.0
# Imports this quick are affordable in a run of any size, for the few cases that show a sign.
CHEAP_IMPORTS_S = 0.25
# They are dear, so a case that this many cannot settle stays open.
MOST_PLAIN_REPLICATES = 24
# A stretch of fewer sees no more calls than a quick replicate.
FEWEST_CALLS_IN_STRETCH = 4
# A change this large will be acted on, so its size is checked in a run of any size.
LARGE_CHANGE = math.log(1.2)
# Its warm-up outlasts caches. A PR can change a hundred cases, and each pays for this.
STRETCH_FOR_LARGE_CHANGE_S = 0.2
# Its blocks have their full length, so that a side soon wins the branch predictor back.
STRETCH_AFTER_SCATTER_S = 0.16
# Pauses let a working set be evicted, and a change this large can bear the noise of having none.
UNBROKEN_FROM_CHANGE = math.log(2.5)

# ---- Plain loops: taking one ----

# Long enough that a working set stays cached, while turns still cancel the machine's drift.
STRETCH_BLOCK_S = 0.02
# The second shows whether the first paid for the pause.
BLOCKS_A_TURN = 2
# The machine's speed moves within such calls, and turns of two were 1.5 times as noisy as of one.
SINGLE_TURNS_FROM_S = 0.1
# A short stretch gets shorter blocks, so that their scatter can still be told.
FEWEST_STRETCH_BLOCKS = 8
# A cache that warms counts for little in a long loop, and must not count for more in a short one.
STRETCH_WARM_UP_S = 0.1
# But the warm-up must not outweigh a short stretch.
STRETCH_WARM_UP_SHARE = 0.3
# A shorter probe is too rough to size a block by.
STRETCH_PROBE_S = 0.002
# One may be a stall, and would leave the stretch far too few calls.
FEWEST_PROBES = 2
# The first call of such a statement has been warm-up enough.
UNWARMED_FROM_S = 0.1
# Long calls get a longer stretch, so that it still holds a good many.
WANTED_CALLS = 30
# But only this many times longer, or one case would take the budget.
LONGER_FOR_CALLS = 3
# Stalls and drift make a stretch longer than planned. Both sides stop when one has had this much.
OVERRUN = 1.25

# ---- Plain loops: reading them ----

# One process may be lucky, so where there is reason to doubt, one is not enough.
PROCESSES_FOR_LUCK = 2
# The first may be an input that ran out, so a shorter stretch is tried once.
FAILURES_TO_GIVE_UP = 2
# In place of PAIR_NOISE: sides that run one after the other meet the machine in different moods.
UNBROKEN_NOISE = 0.06
# With fewer, one part of a stretch cannot be told from another.
FEWEST_BLOCKS_TO_SPLIT = 16
# A turn's first block that is this much slower than its second pays for the pause.
SLOW_START = 0.15
# Winning the branch predictor back costs both sides about 15%, and leaves their ratio as it is.
SLOW_START_AFTER_SCATTER = 0.3
# Less is enough between the sides, since that goes straight into the ratio.
UNEQUAL_START = 0.05
# In standard errors. Going without pauses is noisier, so noise alone must not bring it about.
SLOW_START_IN_ERRORS = 3
# If a stretch's first quarter reads this far from the whole, a shorter one would mislead.
EARLY_GAP = 0.12
# Wider, since without turns the machine's drift does not cancel.
EARLY_GAP_UNBROKEN = 0.25
# The machine's drift is the same for both sides, so less than CLEAR_DRIFT counts between them.
UNEQUAL_DRIFT = math.log(1.15)
# Stalls that take less of the time are within the scatter of ordinary blocks.
STALL_SHARE = 0.1

# ---- What is worth a remark ----

# A count is named as a cause only if it could account for this share of a call.
WORTH_NAMING = 0.05
# Counts differ a little between any two processes.
UNLIKE_COUNTS_FROM = 1.25
# Beside the other side's, such a count is a stray event, and is shown as 0.
NEGLIGIBLE_SHARE = 1e-4
# Threads that take this share of a call would gain from a core of their own.
CROWDING_SHARE = 0.1
# On fewer, the machine's own drift passes for the statement's.
BLOCKS_TO_TELL_DRIFT = 48
# A first call is timed once in a process, so a smaller gap is noise.
SLOW_FIRST_CALL_S = 0.05
# Beyond this the quick turns' time would mislead, and the plain loop's is shown.
SAME_TIME_WITHIN = math.log(1.25)
# Allocators round sizes up, so a peak must grow by this factor to be named.
MEMORY_GROWTH = 1.1
# And by this much besides, since small peaks move by whole pages and pools.
LEAST_GROWTH_BYTES = 2**20
# In thresholds. A planted slowdown nearer than this may go either way on any machine.
CLEARLY_PAST = 1.25

# ---- Outputs: how hard to look ----

# For each side's later calls in a run of one case. Shares shrink, so a long run spends little more.
FIRST_SHARE_S = 0.2
# Even the last case of a long run gets some.
LEAST_SHARE_S = 0.0005
# A quick statement need not use up its share.
MOST_LATER_CALLS = 5000
# A check that takes no more of its share than this can be repeated in other processes.
CHEAP_SHARE = 0.1
# A clock or an id differs too, so a difference must show again in other processes.
PAIRS_TO_CONFIRM = 2
# More pairs catch a result that is wrong in some processes, and a coin that falls alike twice.
PAIRS_IF_CHEAP = 4
# For first calls that differ in some pairs only, which a wavering result also would.
TIMES_TO_BELIEVE = 4
# A change that comes rarely may not come in the first try.
TRIES_IN_STEP = 3
# Each look takes a visit, and a result that never settles must not take the budget.
MOST_LOOKS = 10
# If ref gives one result through this many fresh draws, chance is no excuse for a difference.
CALLS_TO_RULE_OUT_CHANCE = 30
# Calls in step must get as far as the timed and later calls did, to meet the same change.
IN_STEP_SEARCH_S = 4.0
# Steps double up to this length, so that few requests cover many calls.
IN_STEP_STRIDE_S = 0.05
# Few, since a statement that keeps state may use its inputs up before it has been timed.
CHANGES_FOLLOWED = 64
# The time left once the first change is found, for the same reason.
FOLLOWING_S = 0.04

# ---- Outputs: tolerance ----

# Four steps of a half-precision number. The wider types leave room for approximate kernels.
USUAL_RTOL = {"bfloat16": 3.2e-2, "float16": 4e-3, "float32": 2e-5, "float64": 1e-12}
# No slack may let a result through that is wrong in its first digit.
MOST_RTOL = 0.1
# The usual tolerance leaves room for a sum of this many to be reordered.
TERMS_WITHIN_USUAL = 1024
# Longer sums are done in blocks, so their error grows no further.
MOST_TERMS = 2**22
# A model's largest input is no one sum.
MOST_TERMS_IN_A_MODEL = 4096
# Each layer passes its rounding on to the next.
SLACK_FOR_MODELS = 10
# A gradient that should be zero is all rounding, and only its neighbours say how much.
SHARE_OF_LARGEST = 0.01
# A repeated value this low is a mask's fill, which must not set an array's scale.
MASK_FILL_UP_TO = -1e4
# An error of this share is in a value's first digit, which rounding does not reach.
LEADING_DIGITS = 0.1
# An array this narrow may be a table, whose columns each have their own scale.
MOST_COLUMNS = 16
# Atomic additions move a result between processes, but by far less than a real error.
STEADY_WITHIN = 0.003
# A float within this share of a clock's present reading is taken to be one.
NEAR_NOW = 1e-4
