"""What every part shares: the trade's words, errors, names, files and threads."""
