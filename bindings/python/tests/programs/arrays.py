"""Arrays with given elements, in every kind of layout."""

import numpy as np


def _within(values, shape, choose):
    array = choose(np.zeros(shape, values.dtype))
    array[...] = values
    return array


def layouts(values):
    """Gives writable arrays that equal one of three dimensions."""
    a, b, c = values.shape
    return [
        values.copy(),
        np.asfortranarray(values.copy()),
        _within(values, (b, a, c), lambda whole: whole.transpose(1, 0, 2)),
        _within(values, (2 * a, b + 1, 3 * c), lambda whole: whole[::2, 1:, ::3]),
        _within(values, (a, b, c), lambda whole: whole[::-1, :, ::-1]),
    ]
