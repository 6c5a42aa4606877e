"""What `--test-variance` learned, in words."""

from collections.abc import Iterator

from abtest.model.results import Result, Trust
from abtest.report.formats import counted
from abtest.report.sections import Line


def trust_lines(result: Result) -> Iterator[Line]:
    for device, trust in result.trust.items():
        verdict, *details = trust_sentences(device, trust, result.rules.threshold)
        yield Line(verdict, "bold green" if trust.trusted else "bold yellow")
        yield from (Line(detail, "", 2) for detail in details)


def trust_sentences(device: str, trust: Trust, threshold: float) -> list[str]:
    if trust.replicate_noise is None:
        return [f"Nothing was measured on {device}, so nothing is known of its noise."]
    bias = (
        "" if trust.parent_bias is None else f", and {trust.parent_bias:.1%} between interpreters"
    )
    sentences = [
        _verdict(device, trust, threshold),
        f"False alarms: {trust.false_alarms} in {counted(trust.cases, 'case')}, "
        f"with {trust.inconclusive} inconclusive.",
        f"Noise: {trust.replicate_noise:.1%} (typical sd) from one process pair to the next{bias}.",
    ]
    if trust.detections:
        rates = ", ".join(f"{d.found} of {d.planted} at {d.percent:g}%" for d in trust.detections)
        sentences.append(f"Planted slowdowns found: {rates}.")
    return [*sentences, _resolution(trust, threshold)]


def _verdict(device: str, trust: Trust, threshold: float) -> str:
    where = f"on {device} at a {threshold:g}% threshold"
    advice = "Give it a larger --budget or --threshold, or see `abtest doctor`."
    match trust.doubt:
        case "false alarms":
            return (
                f"This machine cannot be trusted {where}: "
                "identical sides looked different. `abtest doctor` may say why."
            )
        case "missed":
            sizes = ", ".join(f"{percent:g}%" for percent in trust.missed_percents)
            return (
                f"This machine cannot be trusted {where}: "
                f"it missed slowdowns that were planted at {sizes}. {advice}"
            )
        case "left open":
            return f"Too many cases stayed open to vouch for this machine {where}. {advice}"
        case "looked slower":
            return (
                f"This run cannot vouch for the machine {where}: of identical sides, one looked "
                f"slower in {counted(trust.looked_slower, 'open case')}. {advice}"
            )
    if trust.resolves is None:
        return f"This machine raised no false alarm {where}."
    return (
        f"This machine can be trusted on {device} to find a {trust.resolves * 100:g}% slowdown, "
        f"with no false alarm at a {threshold:g}% threshold."
    )


def _resolution(trust: Trust, threshold: float) -> str:
    """Only what the planted slowdowns bear out: a forecast from the noise is too hopeful."""
    if trust.resolves is not None:
        return f"Smallest change it was shown to resolve: {trust.resolves * 100:g}%."
    if any(detection.percent > threshold for detection in trust.detections):
        return "No resolution is shown: even the largest planted slowdown was missed."
    return "No resolution is shown: that takes a --plant past the threshold."
