"""Running a spec and deciding its outcome: in each xdist worker, or in the one process that there is."""
