"""Running a plan of searches, learners, folds, fitnesses and seeds, and reporting on it."""
