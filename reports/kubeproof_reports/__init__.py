"""results.json, and the reports that derive from it. Nothing here needs a cluster."""
