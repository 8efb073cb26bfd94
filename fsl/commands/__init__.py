"""One file for each command, whose function is the command in Python too."""
