"""What `--test-variance` learned, in words."""

from collections.abc import Iterator

from abtest.report.formats import counted
from abtest.report.sections import Line
from abtest.results import Result, Trust


def trust_lines(result: Result) -> Iterator[Line]:
    for device, trust in result.trust.items():
        verdict, *details = trust_sentences(device, trust, result.rules.threshold)
        yield Line(verdict, "bold green" if trust.trusted else "bold yellow")
        yield from (Line(detail, "", 2) for detail in details)


def trust_sentences(device: str, trust: Trust, threshold: float) -> list[str]:
    if trust.replicate_noise is None:
        return [f"Nothing was measured on {device}, so nothing is known of its noise."]
    if trust.trusted:
        verdict = f"This machine can be trusted on {device} at a {threshold:g}% threshold."
    elif trust.false_alarms:
        verdict = (
            f"This machine cannot be trusted on {device} at a {threshold:g}% threshold: "
            "identical sides looked different. `abtest doctor` may say why."
        )
    else:
        verdict = (
            f"At a {threshold:g}% threshold, too many {device} cases stayed open to vouch for "
            "this machine: give it a larger --budget or --threshold, or see `abtest doctor`."
        )
    bias = (
        "" if trust.parent_bias is None else f", and {trust.parent_bias:.1%} between interpreters"
    )
    sentences = [
        verdict,
        f"False alarms: {trust.false_alarms} in {counted(trust.cases, 'case')}, "
        f"with {trust.inconclusive} inconclusive.",
        f"Noise: {trust.replicate_noise:.1%} (typical sd) from one process pair to the next{bias}.",
        f"Smallest change it can resolve: about {trust.resolves_at_best:.1%} with a low "
        f"--threshold, and {trust.resolves_quickly:.1%} in the fewest replicates.",
    ]
    if trust.detections:
        rates = ", ".join(f"{d.found} of {d.planted} at {d.percent:g}%" for d in trust.detections)
        sentences.append(f"Planted slowdowns found: {rates}.")
    return sentences
