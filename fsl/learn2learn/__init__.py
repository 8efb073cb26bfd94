"""Working with learn2learn, which is optional: `python -m fsl.learn2learn.install` builds it."""
