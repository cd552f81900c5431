"""Page sections, with one module or package for each page."""
