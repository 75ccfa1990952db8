"""From a problem and a trainer to every run's values: the job, its plan, and its chunks."""
