"""A walkthrough on paper: slides, animations, worksheets and LaTeX."""
