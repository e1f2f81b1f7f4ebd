"""The camera, the LCD and the buttons."""
