"""ATen calls that were recorded from real models."""
