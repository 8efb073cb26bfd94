"""The rules that make a square of an oblong picture. Stored models hold these names, so a rule never changes."""

# The whole picture in its own proportions, padded out to a square.
PAD = "pad"
# The square at its centre. That shows the subject larger, but could cut off a lesion at the edge.
CROP = "crop"
# The whole picture, squeezed, so that a round spot becomes oval.
SQUASH = "squash"
FRAMINGS = (PAD, CROP, SQUASH)
