"""The command line: a Hydra config becomes calls, and a mistake becomes one message."""
