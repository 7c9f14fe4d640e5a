from .labels import load_labels as load_labels
from .matrices import load_matrix as load_matrix
from .matrices import read_matrix as read_matrix
from .matrices import split_array_name as split_array_name
