"""A whole comparison: plan it, measure it, conclude, or resume it."""
