"""Arrays in and out, and how a function of one series is run. There is no mathematics here."""
