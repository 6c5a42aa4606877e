"""How much longer a device's lanes will be busy, going by the visits so far."""

from collections.abc import Collection, Sequence

from abtest.engine.constants import FORKS_BEFORE_DEAR_START
from abtest.engine.forecast import USUAL_VISITS
from abtest.engine.queue_entry import Entry
from abtest.engine.rotation import Rotation
from abtest.stats.constants import PARENTS, REPLICATES_FOR_CHANGE

# Some cases will turn out to scatter, or to need plain loops or probes.
_FOR_SURPRISES = 1.25


def seconds_left(
    entries: Sequence[Entry], open_ids: Collection[str], rotation: Rotation, lanes: int
) -> float:
    """`entries` are all of the device's cases, since those seen say what the rest will cost."""
    work = []
    seen_s = seen_guesses_s = 0.0
    unseen, most_replicates, most_visits_left = [], 0, 0
    for entry in entries:
        is_open = entry.evidence.case.id in open_ids
        if entry.spent_s:
            work.append(_case_seconds(entry) if is_open else 0.0)
            seen_s += entry.spent_s + work[-1]
            seen_guesses_s += entry.guess_s
        elif is_open:
            unseen.append(entry)
        # Among many cases, one noisy start always looks hopeless.
        if is_open and entry.outlook and entry.is_foreseen:
            most_replicates = max(most_replicates, entry.outlook.quick_replicates)
            visits_left = entry.outlook.quick_replicates - len(entry.evidence.replicates)
            most_visits_left = max(most_visits_left, visits_left)
    for_each_guessed_s = seen_s / seen_guesses_s if seen_s else USUAL_VISITS
    work += [max(entry.cost_s, entry.guess_s * for_each_guessed_s) for entry in unseen]
    if not any(work):
        return 0.0
    parents = max(PARENTS, most_replicates // FORKS_BEFORE_DEAR_START)
    # One case is on one lane at a time.
    visits_s = max(sum(work) / lanes, *work)
    # Each of its visits needs new workers, which on a GPU take far longer than the visit.
    forks_s = most_visits_left * rotation.fork_s
    return _FOR_SURPRISES * visits_s + forks_s + rotation.starting_left_s(parents) / lanes


def _case_seconds(entry: Entry) -> float:
    evidence = entry.evidence
    if entry.outlook:
        # A probe starts from nothing, as the dearest visit so far did.
        visits = (*evidence.replicates, *evidence.plain.replicates)
        probes_s = REPLICATES_FOR_CHANGE * max(visit.cost_s for visit in visits)
        return max(entry.cost_s, entry.outlook.left_s) + (probes_s if entry.probes_are_due else 0)
    if entry.probing:
        taken = len(evidence.metrics.probes)
        wanted = REPLICATES_FOR_CHANGE - taken
        return entry.cost_s * max(1, wanted if entry.probes_are_due else min(taken, wanted))
    return entry.cost_s
