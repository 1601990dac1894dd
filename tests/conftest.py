import os

from hypothesis import HealthCheck, settings

# FASTPOOL_EXAMPLES=2000 draws that many fresh examples a test, for a deep search.
_examples = os.environ.get("FASTPOOL_EXAMPLES")
settings.register_profile(
    "fastpool",
    max_examples=int(_examples or 40),
    derandomize=not _examples,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fastpool")
