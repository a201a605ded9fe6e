"""Groups: lists, or dicts, of the operands of independent products."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from gridgemm._errors import BadInputError

T = TypeVar("T")


class Group:
    """A call's arguments, member by member. One that is no group serves all members."""

    def __init__(self, arguments: Mapping[str, Any], is_operand: Callable[[object], bool]) -> None:
        self._arguments = arguments
        self._grouped: dict[str, Any] = {
            name: value
            for name, value in arguments.items()
            # Any other list is one array, written out.
            if isinstance(value, Mapping)
            or (isinstance(value, list | tuple) and all(x is None or is_operand(x) for x in value))
        }
        self._first = next(iter(self._grouped.values()), None)
        for name in self._grouped:
            self._require_match(next(iter(self._grouped)), name)

    @property
    def single(self) -> bool:
        """Whether no argument is a group, so that the call is its own one member."""
        return self._first is None

    def require_own(self, name: str) -> None:
        if not self.single and name not in self._grouped and self._arguments[name] is not None:
            raise BadInputError(f"the members of a group cannot share one {name}")

    def each(self, work: Callable[..., T]) -> list[T]:
        """`work` takes a member's arguments by name."""
        if self.single:
            return [work(**self._arguments)]
        found = []
        for key in self._keys():
            own = {name: values[key] for name, values in self._grouped.items()}
            try:
                found.append(work(**{**self._arguments, **own}))
            except BadInputError as error:
                raise BadInputError(f"member {key!r}: {error}") from None
        return found

    def answer(self, values: list[Any]) -> Any:
        """One value for each member, in the form that the arguments have."""
        if self.single:
            return values[0]
        return dict(zip(self._first, values, strict=True)) if isinstance(self._first, Mapping) else values

    def _keys(self) -> Iterable[Any]:
        return self._first if isinstance(self._first, Mapping) else range(len(self._first or ()))

    def _require_match(self, first: str, second: str) -> None:
        x, y = self._grouped[first], self._grouped[second]
        if isinstance(x, Mapping) != isinstance(y, Mapping):
            raise BadInputError(f"{first} is a {type(x).__name__}, and {second} a {type(y).__name__}")
        if isinstance(x, Mapping):
            if x.keys() != y.keys():
                raise BadInputError(
                    f"the groups do not match: only {first} has {[key for key in x if key not in y]},"
                    f" and only {second} has {[key for key in y if key not in x]}"
                )
        elif len(x) != len(y):
            raise BadInputError(
                f"the groups do not match: {first} has {len(x)} members, and {second} {len(y)}"
            )
