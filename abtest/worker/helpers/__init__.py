"""What generated cases import in their `setup`. Each stands alone, so a reproducer can copy it."""
