"""What any part may need of the system: files, abtest's home, privacy, and telling the user."""
