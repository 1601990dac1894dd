"""The public functions of `fastpool.convert`."""

from collections.abc import Sequence

from .._spec.arguments import choose, errors_of
from .._spec.shapes import Dimension, as_shape
from . import pooling, resizing, sampling
from .calls import kind_of, read_pooling
from .recipe import Recipe
from .steps import TITLES, Call, Framework
from .tables import WindowTable, list_windows

_KINDS = {"pooling": pooling, "sampling": sampling, "resizing": resizing}


def _check_call(call: object) -> None:
    if not isinstance(call, Call):
        raise TypeError(f"call must be a fastpool.convert.Call, not {call!r}.")


def windows(call: Call, shape: Sequence[Dimension]) -> WindowTable:
    """List a pooling call's windows on an input of `shape`.

    Returns
    -------
    WindowTable
        A dict with an `AxisWindows` for each pooled axis. It prints as a table.

    Examples
    --------
    >>> call = Call("torch", "avg_pool1d", {"kernel_size": 3, "stride": 2, "ceil_mode": True})
    >>> windows(call, (1, 1, 6))
    axis 2: length 6, padding (0, 1)
      window   0  1  2
      start    0  2  4
      stop     3  5  6
      divisor  3  3  2
    """
    with errors_of("windows"):
        _check_call(call)
        lengths = as_shape("the input", shape)
        return list_windows(read_pooling(call, len(lengths)), lengths)


def translate(call: Call, to: Framework, shape: Sequence[Dimension]) -> Recipe:
    """Give the fewest steps with which another framework gives a call's result on floats.

    Parameters
    ----------
    call : Call
        A pooling, a grid sampling or a resize.
    to : {"torch", "onnx", "tf", "paddle"}
    shape : sequence of int, None or str
        Of the input. Where a length is None or a name, the recipe holds for every length.

    Raises
    ------
    ValueError
        If there is no recipe. It says which rule differs, and whether known lengths would help.

    Examples
    --------
    >>> call = Call("torch", "max_pool2d", {"kernel_size": 2, "ceil_mode": True})
    >>> print(translate(call, "paddle", (1, 3, None, None)))
    import paddle
    import paddle.nn.functional as F
    <BLANKLINE>
    y = F.max_pool2d(x, kernel_size=[2, 2], stride=[2, 2], ceil_mode=True)
    """
    with errors_of("translate"):
        _check_call(call)
        choose("to", to, TITLES)
        lengths = as_shape("the input", shape)
        return _KINDS[kind_of(call)].translate(call, to, lengths)


def disagreements(call: Call, shape: Sequence[Dimension]) -> list[str]:
    """Give the notes on a call that stand even if it has no recipe."""
    return _KINDS[kind_of(call)].notes(call, as_shape("the input", shape))
