"""Results in words, for the commands, the reports and the results' own `findings()`."""
