"""The player's HTML, CSS and JavaScript. It is a package so that wheels include them."""
