"""Tables of points and of tracks: text, Excel, Parquet, MATLAB and NumPy, their headers and columns."""
