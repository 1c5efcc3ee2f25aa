"""From the reports of all workers to the terminal, results.json and the exit status."""
