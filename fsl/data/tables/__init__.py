"""Tables of images and their labels, as people and their tools save them."""
