"""`abtest hunt`"""
