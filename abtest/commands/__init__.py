"""One folder for each command. Commands do not import each other."""
