"""A walkthrough in a browser: one page, and the arithmetic that keeps it live."""
