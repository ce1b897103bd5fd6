"""One pipeline makes every edit: it selects parts of the request, and then changes them."""
