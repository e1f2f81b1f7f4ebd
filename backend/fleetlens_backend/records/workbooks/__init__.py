"""The cells of Excel and OpenDocument files, as the person who saved them saw them."""
