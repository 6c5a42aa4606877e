"""What `abtest doctor` takes."""

from abtest.options.command import Command

COMMANDS = [
    Command(
        name="doctor",
        summary="check whether this machine is fit for measuring",
        module="abtest.commands.doctor.cli",
        listed_at=120,
    )
]
