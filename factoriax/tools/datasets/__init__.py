"""Episodes as Minari datasets. This needs the extra `minari`."""
