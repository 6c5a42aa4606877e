"""The numbers that verdicts are tuned by, each with its reason. docs/method.md explains them.

Those of the measuring are in engine/constants.py.
"""

import math

# ---- Estimates ----

# The assumed spread between process pairs. It keeps two lucky replicates from looking exact.
PAIR_NOISE = 0.02
# The same between processes that did not take turns, where the machine's drift does not cancel.
UNPAIRED_NOISE = 0.05
# That spread weighs as this many imagined replicates, so that real ones soon outweigh it.
PRIOR_REPLICATES = 2
# Now and then a whole process is far off. Fewer replicates cannot spare any to trimming.
TRIMMED_FROM_REPLICATES = 8
# One case says little of its parents' luck, so the median of this many is needed.
CASES_TO_ESTIMATE_BIAS = 8

# ---- Stopping ----

# One process pair may be lucky.
REPLICATES_FOR_UNCHANGED = 2
# Nearly all of alpha is spent on the looks from this one on. Only a huge change passes earlier.
REPLICATES_FOR_CHANGE = 6
# From here on a look shares so much with the one before that it seldom errs when that did not.
# Only fine thresholds take that credit. Elsewhere it saves little, and helps a lucky parent pass.
LOOKS_OVERLAP_FROM = 8
# No case gets this many replicates. The alpha of the looks beyond it pays for the early ones.
LAST_LOOK = 400
# Two process pairs may share one piece of luck, however large it is.
REPLICATES_FOR_HUGE_CHANGE = 3
# Far beyond the worst bias that a parent pair has shown, which is 4.7%.
HUGE_CHANGE = math.log(2)
# Forks share their parent's luck, so a change must show under several.
PARENTS = 4
# A huge change is far beyond a parent's luck, but one parent is still no check on itself.
PARENTS_FOR_HUGE_CHANGE = 3
# Below this, a change takes dozens of replicates, and half of it is lost in one parent's noise.
FINE_THRESHOLD = 0.03
# Starting a parent costs as much as dozens of replicates, so each is forked this often first.
FORKS_BEFORE_FRESH_PARENT = 3
# A change that those forks leave unproven is noisy, and what differs between its forks may differ
# between its parents too. It gets this many, whatever they cost.
PARENTS_FOR_NOISY_CHANGE = 6
# A change that parents disagree on, with a higher p than this, is not worth another.
P_WORTH_PURSUING = 0.2

# ---- Whether a plain loop bears out the quick turns ----

# A gap within this many standard errors is the plain loop's own noise.
NOISE_IN_ERRORS = 1.5
# The larger a change, the larger a gap that leaves its story the same.
SHARE_OF_CHANGE = 0.1
# Two readings of a change that are this close are the same size to a reader.
SAME_SIZE = math.log(1.12)
# A gap that must not be missed, so a plain loop has to be precise enough to have shown it.
WORTH_KNOWING = math.log(1.2)
# Two processes may share a piece of luck, and the size is then wrong though the verdict is not.
REPLICATES_TO_SET_A_SIZE = 3
# Sides that do not take turns meet the machine at other speeds, and three such often agree by luck.
UNBROKEN_REPLICATES_TO_SET_A_SIZE = 6
# If this many still lie around the quick reading, more would only scatter too.
REPLICATES_TO_CALL_IT_NOISE = 12
# The question is asked again after each replicate, so a lower bar would be passed by luck.
LARGE_CHANGE_IN_ERRORS = 2.5
# The same bar for a change below WORTH_KNOWING, which may be asked about twenty times.
P_FOR_SMALL_CHANGE = 0.003
# A small change fits inside the luck of one or two processes, whose spread is still a guess.
REPLICATES_FOR_SMALL_CHANGE = 4
