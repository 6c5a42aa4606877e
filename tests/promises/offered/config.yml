# Written by tests/promises/record.py from release 581c8fc. Do not edit.
command tables: [nightly, backends, tune, select]
