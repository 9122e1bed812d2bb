"""The report, and the server that saves corrections."""
