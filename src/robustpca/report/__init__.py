"""report.html: a command's result as one page that needs no network."""
