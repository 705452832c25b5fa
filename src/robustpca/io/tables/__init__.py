"""Tables in files: CSV and its kin, xlsx, Parquet and .npy.

Text and workbooks become a `Grid` of cells (delimited, workbook), in which `layout` finds the
header and the data. Parquet and .npy say that themselves (binary). `transposing` turns
the body if asked to, and `roles` then parts the variables from the labels.
"""

from robustpca.io.tables.read import output_suffix, read_table
from robustpca.io.tables.table import ReadOptions, Table
from robustpca.io.tables.write import write_csv, write_like

__all__ = ["ReadOptions", "Table", "output_suffix", "read_table", "write_csv", "write_like"]
