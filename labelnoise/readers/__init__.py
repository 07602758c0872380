"""Tables from files as people save them. A reader finds the cells; it does not interpret them."""
