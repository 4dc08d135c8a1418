"""Each operator's autograd formula, once for all DSLs.

`backward` takes the DSL's parts, the shapes of the arguments whose gradients are wanted, and a
gradient for each output. Its keyword-only parameters name the arguments and outputs that it keeps
from the forward pass. It returns the gradients by name, and one that it leaves out raises.

`PARTS` names the kernels that it calls. Where `<op>_backward` is among them, `run` takes that
kernel's launch, and reshapes and allocates for it.
"""

from collections.abc import Mapping
from types import SimpleNamespace

from torch import Size, Tensor

Parts = SimpleNamespace
Wanted = Mapping[str, Size]
Gradients = dict[str, Tensor | None]
