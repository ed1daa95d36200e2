"""From graph to graph: recovering the products and loops that scalar code spelled out."""
