"""The displacement between two images, fitted to their pixels."""
