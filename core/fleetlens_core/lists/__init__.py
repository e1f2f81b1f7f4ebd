"""Lists as people save them: a title above, empty rows between, totals underneath."""
