"""Files and frames to named numeric columns."""

from symgd.data.arrays import Array, Arrays, headers_of, load_arrays, paths_in
from symgd.data.dataset import Dataset, Groups
from symgd.data.loading import as_numbers, load
from symgd.data.request import Reading, Wanted

__all__ = [
    "Array",
    "Arrays",
    "Dataset",
    "Groups",
    "Reading",
    "Wanted",
    "as_numbers",
    "headers_of",
    "load",
    "load_arrays",
    "paths_in",
]
