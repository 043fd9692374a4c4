"""Files and frames to named numeric columns."""

from symgd.data.dataset import Dataset, Groups
from symgd.data.loading import as_numbers, load
from symgd.data.request import Reading, Wanted

__all__ = ["Dataset", "Groups", "Reading", "Wanted", "as_numbers", "load"]
