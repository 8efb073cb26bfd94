"""The ways of pooling DINOv2's tokens into features."""
