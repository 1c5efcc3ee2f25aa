"""Running a scenario in an environment, and recording its trace."""
