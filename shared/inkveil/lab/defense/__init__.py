"""Training, attacking and reporting on the defended classifier."""
