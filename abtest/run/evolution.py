"""The settings of the genetic search, which `hunt` and `tune` share."""

from abtest.errors import AbtestError
from abtest.options.groups import EvolutionOptions
from abtest.workloads.genetic import Evolution


def evolution_of(options: EvolutionOptions) -> Evolution:
    if options.elites >= options.pop_size:
        raise AbtestError(f"--elites must be below --pop-size, which is {options.pop_size}.")
    return Evolution(**vars(options))
