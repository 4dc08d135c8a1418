"""What a call did on the GPU, as the text of a function that does it again.

For `add`, where `p0` and `p1` are the addresses of its arguments and each `o` is an object:

    stream = o0(0)
    t2 = o1((2, 1024, ), (1024, 1, ), o2, ); p2 = t2.data_ptr()
    o3(2, 1, 1, stream, ..., p0 + 0, p1 + 0, p2 + 0, (1, ), (1, ), (1, ), (2048, ), 2048, 1024, )
    return t2
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor, UntypedStorage

from ops.shared.machine import internals, toolchain


class Script(NamedTuple):
    parameters: list[str]
    body: str
    objects: list[object]

    def function(self) -> Callable[..., Any]:
        names: dict[str, Any] = {f"o{place}": one for place, one in enumerate(self.objects)}
        body = self.body.replace("\n", "\n    ")
        exec(f"def replay({', '.join(self.parameters)}):\n    {body}", names)
        return names["replay"]


class _UnrepeatableError(Exception):
    """The call did something other than view, allocate, fill and launch."""


def record(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> tuple[Any, Script | None]:
    """The call's result, and its script if it has one."""
    values = [_apart(x) if isinstance(x, Tensor) else x for x in (*args, *kwargs.values())]
    named = dict(zip(kwargs, values[len(args) :], strict=True))
    steps: list[Any] = []
    with toolchain.recorded_launches(steps), internals.Witness(steps):
        result = function(*values[: len(args)], **named)
    writer = _Writer([value for value in values if isinstance(value, Tensor)])
    try:
        return result, writer.write(steps, result)
    except _UnrepeatableError:
        return result, None


def _apart(tensor: Tensor) -> Tensor:
    """The same memory as a storage of its own, which tells its views from those of an alias."""
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return tensor.new_empty(0).set_(tensor.untyped_storage()[:], *layout)


class _Writer:
    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._inputs = len(inputs)
        self._bases: dict[UntypedStorage, tuple[int, Tensor]] = {}
        self._objects: list[object] = []
        for tensor in inputs:
            self._admit(tensor)
        self._lines = [
            f"stream = {self._name(internals.stream_getter())}({inputs[0].get_device()})"
        ]

    def write(self, steps: Sequence[Any], result: Any) -> Script:
        results = result if isinstance(result, tuple) else (result,)
        if None in steps or not any(isinstance(step, internals.Launched) for step in steps):
            raise _UnrepeatableError
        for step in steps:
            if isinstance(step, internals.Launched):
                arguments = f"{self._listed(step.grid)}stream, {self._listed(step.arguments)}"
                self._lines.append(f"{self._name(step.start)}({arguments})")
            else:
                self._follow(results, *step)
        returned = ", ".join(map(self._allocation, results)) + "," * (results is result)
        body = "\n".join([*self._lines, f"return {returned}"])
        return Script([f"p{slot}" for slot in range(self._inputs)], body, self._objects)

    def _follow(
        self, results: Sequence[Tensor], operator: Any, args: Sequence[Any], made: Any
    ) -> None:
        name = operator.overloadpacket.__name__
        if name in internals.UNFILLED or name in ("new_full", "new_zeros"):
            slot = self._admit(made)
            # A result that is a view of all of it is allocated as that view, which saves a call.
            whole = (one for one in results if _is_all_of(one, made))
            self._bases[made.untyped_storage()] = slot, (made := next(whole, made))
            layout = self._listed((made.shape, made.stride(), made.dtype))
            fill = self._text(args[2] if name == "new_full" else 0)
            filling = "" if name in internals.UNFILLED else f".fill_({fill})"
            allocation = f"{self._name(internals.allocator(made.device))}({layout}){filling}"
            self._lines.append(f"t{slot} = {allocation}; p{slot} = t{slot}.data_ptr()")
        elif name == "zero_":
            self._lines.append(f"{self._allocation(made)}.zero_()")
        elif internals.writes_an_argument(operator):
            raise _UnrepeatableError
        else:
            for view in made if isinstance(made, list | tuple) else [made]:
                self._base(view)

    def _admit(self, tensor: Tensor) -> int:
        self._bases[tensor.untyped_storage()] = len(self._bases), tensor
        return len(self._bases) - 1

    def _base(self, view: object) -> tuple[int, Tensor]:
        if not (isinstance(view, Tensor) and view.untyped_storage() in self._bases):
            raise _UnrepeatableError
        return self._bases[view.untyped_storage()]

    def _allocation(self, tensor: Tensor) -> str:
        slot, base = self._base(tensor)
        if slot < self._inputs or tensor is not base:
            raise _UnrepeatableError
        return f"t{slot}"

    def _text(self, value: Any) -> str:
        if value is None or type(value) in (bool, int):
            return repr(value)
        if isinstance(value, list | tuple):
            return f"({self._listed(value)})"
        if isinstance(value, Tensor):
            slot, base = self._base(value)
            return f"p{slot} + {value.data_ptr() - base.data_ptr()}"
        if isinstance(getattr(value, "base", None), Tensor):
            fields = "".join(f"{name}={self._text(one)}, " for name, one in vars(value).items())
            return f"{self._name(_descriptor)}({self._name(type(value))}, {fields})"
        return self._name(value)

    def _listed(self, values: Iterable[Any]) -> str:
        return "".join(f"{self._text(value)}, " for value in values)

    def _name(self, value: object) -> str:
        self._objects.append(value)
        return f"o{len(self._objects) - 1}"


def _is_all_of(view: Tensor, tensor: Tensor) -> bool:
    same = view.untyped_storage() is tensor.untyped_storage() and view.dtype == tensor.dtype
    return same and view.numel() == tensor.numel() and 0 not in view.stride()


def _descriptor(kind: type, **fields: Any) -> object:
    """Without its checks, which the recorded call has passed."""
    descriptor: object = object.__new__(kind)
    fields["base"] = internals.Address(fields["base"])
    descriptor.__dict__ = fields
    return descriptor
