"""Tracking in bounded memory, on threads or on a cluster.

A movie is cut into blocks of whole frames. Each block is linked within a window that adds a few frames on
either side, and its links are kept in a work folder. A last pass numbers the tracks and writes the table.

    sources -> blocks -> linking (-> joins, for Lap) -> labels -> output
"""
