"""The steps of `read_table`: files, sheets of cells, columns, and rows."""
