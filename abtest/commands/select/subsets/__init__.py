"""The p-median problem: the n columns of a matrix whose row-wise minima have the least sum."""
