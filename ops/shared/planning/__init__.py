"""Plan a call once. The next one like it only allocates, and starts the compiled kernels."""

from ops.shared.planning.growing import GrowingPlans
from ops.shared.planning.plans import Plans, unplanned

__all__ = ["GrowingPlans", "Plans", "unplanned"]
